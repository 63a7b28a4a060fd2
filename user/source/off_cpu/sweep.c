#include "source/off_cpu/sweep.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/scope.h"

// A thread that wakes while it is read is tried again.
#define MAX_PASSES 3
// After this, waits keep their time and their kernel stacks alone.
#define MAX_SWEEP_NS (20 * NS_PER_SEC)
// After this, the other waits are left to a later window.
#define MAX_CUT_SWEEP_NS (500 * NS_PER_MS)
#define MIN_CUT_WAIT_NS (20 * NS_PER_MS)

struct sweep {
	struct sweep_parts parts;
	const struct source_host *host;
	// These are sets, with the sweep itself for a value.
	struct hashmap announced; // exec ids
	struct hashmap done;	  // threads
	bool missed_any;
	uint64_t deadline_ns;
	struct process_memory memory;

	struct sample_record record;
	VEC(struct stack_page_record) pages;
	__u64 interpreted[MAX_INTERPRETED_FRAMES];
};

static void sweep_destroy(struct sweep *sweep)
{
	hashmap_free(&sweep->announced);
	process_memory_free(&sweep->memory);
	hashmap_free(&sweep->done);
	VEC_FREE(&sweep->pages);
	free(sweep);
}

DEFINE_AUTO(sweep);

static struct sweep *sweep_create(struct sweep_parts parts)
{
	struct sweep *sweep = NEW(struct sweep);

	sweep->parts = parts;
	sweep->host = parts.waits->host;
	sweep->deadline_ns = monotonic_ns() + MAX_SWEEP_NS;
	return sweep;
}

// `take` may be null.
static int list_sleepers(struct sweep *sweep,
			 void (*take)(struct sweep *sweep, const struct sleeper_record *sleeper),
			 struct error *err)
{
	AUTO_CLOSE int fd = bpf_iter_create(sweep->parts.link_fd);
	struct sleeper_record record;

	for (size_t filled = 0; fd >= 0; filled %= sizeof(record)) {
		ssize_t got = read(fd, (char *)&record + filled, sizeof(record) - filled);

		if (!got)
			return 0;
		// The kernel gives up for a moment after very many tasks that gave nothing.
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			break;
		filled += got > 0 ? (size_t)got : 0;
		if (filled == sizeof(record) && take)
			take(sweep, &record);
	}
	return error_set(err, -errno, "list the threads that are asleep");
}

// Whether the thread's user stack is still as it was when it was listed.
static bool has_stayed(const struct sweep *sweep, const struct sleeper_record *record)
{
	const struct wait_record *wait = &record->wait;
	struct sleeper now;

	return !bpf_map_lookup_elem(sweep->parts.map_fd, &record->key, &now) &&
	       ((wait->since_ns && now.since_ns == wait->since_ns) ||
		(wait->wait_id && now.pending_id == wait->wait_id));
}

// The sample as the kernel would send it, with only its leaf. The wait has the kernel's frames.
static struct sample begin_sample(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	struct sample_record *record = &sweep->record;

	record->header = sleeper->wait.header;
	record->key = (struct count_key){ .owner = sleeper->wait.owner,
					  .source = (__u8)record->header.source,
					  .end = sleeper->end ?: END_UNREADABLE_STACK };
	record->join_id = sleeper->wait.wait_id;
	record->exec_vm = sleeper->exec_vm;
	record->mount_namespace = sleeper->mount_namespace;
	record->registers = sleeper->registers;
	record->frames[0] = sleeper->registers.pc;
	record->user_frame_count = sleeper->end != END_NO_USER_STACK;
	return sample_of_record(record);
}

// Has the process's files opened and its runtime detected, before any of its stacks is taken.
static void announce(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	if (sleeper->end == END_NO_USER_STACK ||
	    hashmap_put(&sweep->announced, sleeper->wait.owner.exec_id, sweep))
		return;
	struct sample sample = begin_sample(sweep, sleeper);

	sample.join_id = 0;
	sample.flags = SAMPLE_WANTS_TABLE;
	sample.is_unhurried = true;
	sweep->host->resolve(sweep->host->context, &sample);
}

static void copy_stack(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	const struct sample_owner *owner = &sleeper->wait.owner;
	uint64_t sp = sleeper->registers.values[REGISTER_SP];
	uint64_t top = stack_top(sp, owner->start_stack, sleeper->thread_pointer);
	uint64_t address = first_stack_page(sp);

	process_memory_choose(&sweep->memory, owner->pid, owner->tid);
	sweep->pages.count = 0;
	for (int i = 0; i < MAX_STACK_PAGES && address < top; i++, address += STACK_PAGE_BYTES) {
		struct stack_page_record page = { .address = address };

		if (process_memory_read(&sweep->memory, address, page.bytes, sizeof(page.bytes)))
			VEC_APPEND(&sweep->pages, &page, 1);
	}
}

// False if the thread has moved on, which leaves the stack to the kernel or the next pass.
static bool send_stack(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	const struct sample_owner *owner = &sleeper->wait.owner;
	struct sample sample = begin_sample(sweep, sleeper);

	if (monotonic_ns() > sweep->deadline_ns)
		return true;
	if (sleeper->end == END_COMPLETE)
		copy_stack(sweep, sleeper);
	if (sleeper->end == END_COMPLETE && sweep->pages.count) {
		const struct stopped_thread thread = { owner->exec_id, sleeper->thread_pointer,
						       &sweep->memory, owner->tid == owner->pid };

		sample.flags = SAMPLE_UNFINISHED;
		sample.user.count = 0;
		sample.stack_pages = sweep->pages.items;
		sample.stack_page_count = sweep->pages.count;
		sample.interpreted.items = sweep->interpreted;
		sample.interpreted.count =
			runtimes_read_frames(sweep->host->runtimes, &thread, sweep->interpreted);
	}
	if (!has_stayed(sweep, sleeper))
		return false;
	sweep->host->resolve(sweep->host->context, &sample);
	return true;
}

static void take_at_start(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	announce(sweep, sleeper);
	if (sleeper->lacks_stack) {
		runtimes_catch_up(sweep->host->runtimes);
		send_stack(sweep, sleeper);
	}
	sweep->host->serve(sweep->host->context);
}

static void take_long_wait(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	struct runtimes *runtimes = sweep->host->runtimes;
	const struct sample_owner *owner = &sleeper->wait.owner;
	const struct process *process =
		runtime_find_process(&runtimes->host, owner->pid, owner->exec_id);

	if (!process || sleeper->end != END_COMPLETE ||
	    !runtimes_find_stepper(runtimes, process).ops)
		return;
	waits_expect_stacks(sweep->parts.waits, sleeper->wait.wait_id, 1);
	if (!send_stack(sweep, sleeper))
		waits_expect_stacks(sweep->parts.waits, sleeper->wait.wait_id, -1);
	sweep->host->serve(sweep->host->context);
}

// The part so far gets a stack of its own, since the wait's may come long after this window.
static void take_at_cut(struct sweep *sweep, const struct sleeper_record *listed)
{
	uint64_t period_ns = sampler_plan(sweep->host->sampler)->period_ns;
	struct sleeper_record sleeper = *listed;
	struct wait_record *wait = &sleeper.wait;

	// The kernel may not choose a shorter one when it ends.
	if (!wait->count || wait->until_ns - wait->since_ns < 2 * period_ns + MIN_CUT_WAIT_NS)
		return;
	wait->waking.stack_id = 0;
	wait->wait_id = wait->wait_id ? mix(wait->wait_id, wait->until_ns) | 1 : 0;
	if (monotonic_ns() < sweep->deadline_ns &&
	    (wait->wait_id ? send_stack(sweep, &sleeper) : has_stayed(sweep, &sleeper)))
		waits_add(sweep->parts.waits, wait);
	sweep->host->serve(sweep->host->context);
}

static void take_at_end(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	if (hashmap_get(&sweep->done, sleeper->key))
		return;
	if (sleeper->lacks_stack && !send_stack(sweep, sleeper)) {
		sweep->missed_any = true;
		return;
	}
	hashmap_put(&sweep->done, sleeper->key, sweep);
	if (sleeper->wait.count)
		waits_add(sweep->parts.waits, &sleeper->wait);
	sweep->host->serve(sweep->host->context);
}

int sweep_at_start(struct sweep_parts parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = sweep_create(parts);
	// A thread that wakes before it has been listed loses its wait, so the first list is quick.
	int ret = list_sleepers(sweep, NULL, err) ?: list_sleepers(sweep, take_at_start, err);

	runtimes_catch_up(sweep->host->runtimes);
	return ret;
}

int sweep_long_waits(struct sweep_parts parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = sweep_create(parts);

	return list_sleepers(sweep, take_long_wait, err);
}

int sweep_at_cut(struct sweep_parts parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = sweep_create(parts);

	sweep->deadline_ns = monotonic_ns() + MAX_CUT_SWEEP_NS;
	return list_sleepers(sweep, take_at_cut, err);
}

int sweep_at_end(struct sweep_parts parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = sweep_create(parts);
	int ret = 0;

	sweep->missed_any = true;
	runtimes_catch_up(sweep->host->runtimes);
	for (int pass = 0; pass < MAX_PASSES && sweep->missed_any && !ret; pass++) {
		sweep->missed_any = false;
		ret = list_sleepers(sweep, take_at_end, err);
	}
	return ret;
}
