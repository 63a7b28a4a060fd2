#include "source/off_cpu/waits.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "source/off_cpu/cause.h"

// What has come for one wait id.
struct join {
	bool has_stack;
	int spare_stacks; // that are to come besides the one that is used
	enum stack_end end;
	enum walker walker;
	uint64_t program_labels;
	VEC(__u64) frames;
	VEC(struct wait_record) waits; // that have not been counted yet
};

static struct join *find_join(struct hashmap *joins, __u64 id)
{
	struct join *join = hashmap_get(joins, id);

	if (!join) {
		join = NEW(struct join);
		join->end = END_MOVED_ON;
		hashmap_put(joins, id, join);
	}
	return join;
}

static void join_destroy(struct join *join)
{
	VEC_FREE(&join->frames);
	VEC_FREE(&join->waits);
	free(join);
}

static void destroy_joins(struct hashmap *joins)
{
	HASHMAP_FOREACH(entry, joins)
		join_destroy(entry->value);
	hashmap_free(joins);
}

void waits_free(struct waits *waits)
{
	destroy_joins(&waits->joins);
	destroy_joins(&waits->wakers);
	hashmap_free(&waits->counted);
}

// The part of a blocked wait after the thread was woken is a wait for a CPU.
static void count_parts(const struct waits *waits, struct wait_record *wait,
			const struct join *join, struct frames waker)
{
	bool is_blocked = wait->state == WAIT_BLOCKED;
	enum wait_cause cause = is_blocked ? cause_of_context(&wait->context) : CAUSE_CPU;
	bool is_unbroken =
		wait->goes_on && wait->since_ns <= waits->window_start_ns && !wait->waking.time_ns;
	char waker_name[TASK_NAME_BYTES + 1] = "";
	const struct sample_label labels[] = {
		{ "state", is_blocked ? "blocked" : "preempted" },
		{ LABEL_WAIT, cause_name(cause) },
		{ LABEL_IDLE, cause_is_idle(cause, is_unbroken) ? IDLE_VALUE : "" },
		{ LABEL_WAKER, memcpy(waker_name, wait->waking.name, TASK_NAME_BYTES) },
	};
	struct sample sample = {
		.source = wait->header.source,
		.owner = wait->owner,
		.count = wait->count,
		.weight = wait->total_ns - wait->runnable_ns,
		.first_ns = wait->since_ns,
		.last_ns = CLAMP(wait->waking.time_ns ?: wait->until_ns, wait->since_ns,
				 wait->until_ns),
		.labels = labels,
		.label_count = ARRAY_LEN(labels),
		.program_labels = join->program_labels,
		.above = waker,
		.kernel = { wait->kernel_frames, wait->kernel_frame_count },
		.user = { join->frames.items, join->frames.count },
		.end = join->end,
		.walker = join->walker,
	};

	// A sample's first kernel frame is where it was interrupted, but a wait's made a call.
	wait->kernel_frames[0]--;
	waits->host->count(waits->host->context, &sample);
	if (!wait->runnable_ns)
		return;
	sample.labels =
		(const struct sample_label[]){ labels[0], { LABEL_WAIT, cause_name(CAUSE_CPU) } };
	sample.label_count = 2;
	sample.count = sample.above.count = 0;
	sample.weight = wait->runnable_ns;
	sample.first_ns = sample.last_ns;
	sample.last_ns = wait->until_ns;
	waits->host->count(waits->host->context, &sample);
}

// Among the wakers, a join has the waker's stack, or else one wait with that wait's own stack.
static void count_wait(struct waits *waits, struct wait_record *wait, const struct join *join)
{
	__u64 waker_id = wait->waking.stack_id;
	struct join *waker = waker_id ? find_join(&waits->wakers, waker_id) : NULL;

	if (waits->user_only && join->end == END_NO_USER_STACK)
		return;
	if (!waker) {
		count_parts(waits, wait, join, (struct frames){ 0 });
	} else if (waker->has_stack) {
		count_parts(waits, wait, join,
			    (struct frames){ waker->frames.items, waker->frames.count });
		join_destroy(hashmap_remove(&waits->wakers, waker_id));
	} else {
		waker->end = join->end;
		waker->walker = join->walker;
		waker->program_labels = join->program_labels;
		waker->frames.count = 0;
		VEC_APPEND(&waker->frames, join->frames.items, join->frames.count);
		VEC_APPEND(&waker->waits, wait, 1);
	}
}

// It goes on top of the sleeper's stack upside down, so that the two leaves meet.
static void add_waker_stack(struct waits *waits, const struct sample *stack)
{
	struct join *waker = find_join(&waits->wakers, stack->join_id);
	AUTO_VEC VEC(__u64) frames = { 0 };

	if (stack->end > END_NO_USER_STACK)
		VEC_PUSH(&frames, marker_frame(FRAME_TRUNCATED));
	for (size_t i = stack->user.count; i--;)
		VEC_PUSH(&frames, stack->user.items[i]);
	for (size_t i = stack->kernel.count; i--;)
		VEC_PUSH(&frames, stack->kernel.items[i] - 1);
	VEC_PUSH(&frames, marker_frame(FRAME_WOKEN_BY));
	VEC_FOREACH(wait, &waker->waits)
		count_parts(waits, wait, waker, (struct frames){ frames.items, frames.count });
	if (waker->waits.count) {
		join_destroy(hashmap_remove(&waits->wakers, stack->join_id));
		return;
	}
	waker->has_stack = true;
	VEC_APPEND(&waker->frames, frames.items, frames.count);
}

static void count_waits(struct waits *waits, struct join *join)
{
	VEC_FOREACH(wait, &join->waits)
		count_wait(waits, wait, join);
	VEC_FREE(&join->waits);
}

static void count_if_joined(struct waits *waits, __u64 wait_id, struct join *join)
{
	if (!join->has_stack || !join->waits.count)
		return;
	count_waits(waits, join);
	if (!waits->expects_repeats && !join->spare_stacks)
		join_destroy(hashmap_remove(&waits->joins, wait_id));
}

static bool is_alike(const struct wait_record *a, const struct wait_record *b)
{
	return a->state == b->state && a->waking.stack_id == b->waking.stack_id &&
	       !memcmp(a->waking.name, b->waking.name, TASK_NAME_BYTES) &&
	       cause_of_context(&a->context) == cause_of_context(&b->context) &&
	       a->kernel_frame_count == b->kernel_frame_count &&
	       !memcmp(a->kernel_frames, b->kernel_frames, a->kernel_frame_count * sizeof(__u64));
}

// One system call may wait very many times, so waits that are alike are added up.
static void keep(struct join *join, const struct wait_record *wait)
{
	VEC_FOREACH(kept, &join->waits) {
		if (is_alike(kept, wait)) {
			kept->count += wait->count;
			kept->total_ns += wait->total_ns;
			kept->runnable_ns += wait->runnable_ns;
			kept->waking.time_ns = wait->waking.time_ns;
			kept->until_ns = wait->until_ns;
			return;
		}
	}
	VEC_APPEND(&join->waits, wait, 1);
}

// The share of its total that lies after that time.
static uint64_t part_after(const struct wait_record *wait, uint64_t time_ns)
{
	return (uint64_t)((unsigned __int128)wait->total_ns *
			  (wait->until_ns - CLAMP(time_ns, wait->since_ns, wait->until_ns)) /
			  MAX(wait->until_ns - wait->since_ns, 1));
}

// Takes off what has been counted before. Returns whether anything is left.
static bool leave_new_part(struct waits *waits, struct wait_record *wait)
{
	uint64_t key = hash_u64(wait->since_ns) ^ wait->owner.tid;
	uint64_t counted_ns = (uintptr_t)(wait->goes_on || waits->expects_repeats
						  ? hashmap_put(&waits->counted, key,
								(void *)(uintptr_t)wait->until_ns)
						  : hashmap_remove(&waits->counted, key));

	if (!counted_ns)
		return true;
	wait->total_ns = part_after(wait, counted_ns);
	wait->since_ns = counted_ns;
	wait->count = 0;
	return counted_ns < wait->until_ns;
}

void waits_add(struct waits *waits, const struct wait_record *record)
{
	uint32_t frame_count = MIN(record->kernel_frame_count, MAX_KERNEL_FRAMES);
	struct wait_record wait = { 0 };

	memcpy(&wait, record,
	       offsetof(struct wait_record, kernel_frames) + frame_count * sizeof(__u64));
	wait.kernel_frame_count = frame_count;
	if (!leave_new_part(waits, &wait))
		return;
	wait.runnable_ns = wait.waking.time_ns ? part_after(&wait, wait.waking.time_ns) : 0;
	if (!wait.wait_id) {
		count_wait(waits, &wait, &(struct join){ .end = END_NO_USER_STACK });
		return;
	}
	struct join *join = find_join(&waits->joins, wait.wait_id);

	keep(join, &wait);
	count_if_joined(waits, wait.wait_id, join);
}

void waits_add_stack(struct waits *waits, const struct sample *stack)
{
	if (stack->join_id && stack->join_id % 2 == 0) {
		add_waker_stack(waits, stack);
		return;
	}
	// A stack without an id was sent only to announce its process.
	struct join *join = stack->join_id ? find_join(&waits->joins, stack->join_id) : NULL;

	if (!join)
		return;
	if (join->has_stack) {
		if (join->spare_stacks && !--join->spare_stacks && !waits->expects_repeats)
			join_destroy(hashmap_remove(&waits->joins, stack->join_id));
		return;
	}
	// The other may have found room.
	if (join->spare_stacks && stack->end == END_COPY_BUDGET) {
		join->spare_stacks--;
		return;
	}
	join->has_stack = true;
	join->end = stack->end;
	join->walker = stack->walker;
	join->program_labels = stack->program_labels;
	VEC_APPEND(&join->frames, stack->user.items, stack->user.count);
	count_if_joined(waits, stack->join_id, join);
}

void waits_expect_stacks(struct waits *waits, __u64 wait_id, int more)
{
	find_join(&waits->joins, wait_id)->spare_stacks += more;
}

void waits_flush(struct waits *waits, bool is_last)
{
	HASHMAP_FOREACH(entry, &waits->joins) {
		if (is_last)
			count_waits(waits, entry->value);
	}
	HASHMAP_FOREACH(entry, &waits->wakers) {
		struct join *waker = entry->value;

		VEC_FOREACH(wait, &waker->waits)
			count_parts(waits, wait, waker, (struct frames){ 0 });
	}
	destroy_joins(&waits->wakers);
}
