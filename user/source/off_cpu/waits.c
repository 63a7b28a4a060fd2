#include "source/off_cpu/waits.h"

#include "base/hash.h"
#include "base/numbers.h"

const struct sample_label wait_labels[] = {
	[WAIT_BLOCKED] = { "state", "blocked" },
	[WAIT_PREEMPTED] = { "state", "preempted" },
};

// What has come for one wait id.
struct join {
	bool has_stack;
	int spare_stacks; // that are to come besides the one that is used
	enum stack_end end;
	enum walker walker;
	VEC(__u64) frames;
	VEC(struct wait_record) waits; // that have not been counted yet
};

static void join_destroy(struct join *join)
{
	VEC_FREE(&join->frames);
	VEC_FREE(&join->waits);
	free(join);
}

void waits_free(struct waits *waits)
{
	HASHMAP_FOREACH(entry, &waits->joins)
		join_destroy(entry->value);
	hashmap_free(&waits->joins);
	hashmap_free(&waits->seen);
}

static void count_wait(const struct waits *waits, struct wait_record *wait, const struct join *join)
{
	if (waits->user_only && join->end == END_NO_USER_STACK)
		return;
	// A sample's first kernel frame is where it was interrupted, but a wait's made a call.
	wait->kernel_frames[0]--;
	waits->host->count(waits->host->context,
			   &(struct sample){
				   .source = wait->header.source,
				   .owner = wait->owner,
				   .count = wait->count,
				   .weight = wait->total_ns,
				   .first_ns = wait->since_ns,
				   .last_ns = wait->header.time_ns,
				   .label = &wait_labels[wait->state],
				   .kernel = { wait->kernel_frames, wait->kernel_frame_count },
				   .user = { join->frames.items, join->frames.count },
				   .end = join->end,
				   .walker = join->walker,
			   });
}

static void count_waits(const struct waits *waits, struct join *join)
{
	VEC_FOREACH(wait, &join->waits)
		count_wait(waits, wait, join);
	VEC_FREE(&join->waits);
}

static struct join *find_join(struct waits *waits, __u64 wait_id)
{
	struct join *join = hashmap_get(&waits->joins, wait_id);

	if (!join) {
		join = NEW(struct join);
		join->end = END_MOVED_ON;
		hashmap_put(&waits->joins, wait_id, join);
	}
	return join;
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
	return a->state == b->state && a->kernel_frame_count == b->kernel_frame_count &&
	       !memcmp(a->kernel_frames, b->kernel_frames, a->kernel_frame_count * sizeof(__u64));
}

// One system call may wait very many times, so waits that are alike are added up.
static void keep(struct join *join, const struct wait_record *wait)
{
	VEC_FOREACH(kept, &join->waits) {
		if (is_alike(kept, wait)) {
			kept->count += wait->count;
			kept->total_ns += wait->total_ns;
			kept->header.time_ns = wait->header.time_ns;
			return;
		}
	}
	VEC_APPEND(&join->waits, wait, 1);
}

void waits_add(struct waits *waits, const struct wait_record *record)
{
	uint32_t frame_count = MIN(record->kernel_frame_count, MAX_KERNEL_FRAMES);
	struct wait_record wait = { 0 };

	if (waits->expects_repeats &&
	    hashmap_put(&waits->seen, hash_u64(record->since_ns) ^ record->owner.tid, waits))
		return;
	memcpy(&wait, record,
	       offsetof(struct wait_record, kernel_frames) + frame_count * sizeof(__u64));
	wait.kernel_frame_count = frame_count;
	if (!wait.wait_id) {
		count_wait(waits, &wait, &(struct join){ .end = END_NO_USER_STACK });
		return;
	}
	struct join *join = find_join(waits, wait.wait_id);

	keep(join, &wait);
	count_if_joined(waits, wait.wait_id, join);
}

void waits_add_stack(struct waits *waits, const struct sample *stack)
{
	// A stack without an id was sent only to announce its process.
	struct join *join = stack->join_id ? find_join(waits, stack->join_id) : NULL;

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
	VEC_APPEND(&join->frames, stack->user.items, stack->user.count);
	count_if_joined(waits, stack->join_id, join);
}

void waits_expect_stacks(struct waits *waits, __u64 wait_id, int more)
{
	find_join(waits, wait_id)->spare_stacks += more;
}

void waits_flush(struct waits *waits)
{
	HASHMAP_FOREACH(entry, &waits->joins)
		count_waits(waits, entry->value);
}
