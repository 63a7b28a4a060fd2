#include "capture/sweep.h"

#include "base/clock.h"
#include "base/scope.h"

// A thread that stirs while it is read is tried again.
#define MAX_PASSES 3
// After this, waits keep their time and their kernel stacks alone.
#define MAX_SWEEP_NS (20 * NS_PER_SEC)

struct sweep {
	const struct sweep_parts *parts;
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

// As the kernel would send it, with only its leaf.
static struct raw_sample begin_sample(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	struct sample_record *record = &sweep->record;
	uint64_t time_ns = sleeper->wait.header.time_ns;

	record->header = sleeper->wait.header;
	record->key = (struct count_key){ .owner = sleeper->wait.owner,
					  .end = sleeper->end ?: END_UNREADABLE_STACK };
	record->ticket = sleeper->wait.ticket;
	record->exec_vm = sleeper->exec_vm;
	record->mount_namespace = sleeper->mount_namespace;
	record->registers = sleeper->registers;
	record->frames[0] = sleeper->registers.pc;
	return (struct raw_sample){
		.key = record->key,
		.value = { 1, 0, time_ns, time_ns },
		.user_frames = record->frames,
		.user_frame_count = sleeper->end != END_NO_USER_STACK,
		.kernel_frames = record->frames, // none: the wait has them
		.record = record,
	};
}

// So that its files are open and its runtime is known by the time that a stack is taken.
static void announce(struct sweep *sweep, const struct sleeper_record *sleeper)
{
	if (sleeper->end == END_NO_USER_STACK ||
	    hashmap_put(&sweep->announced, sleeper->wait.owner.exec_id, sweep))
		return;
	struct raw_sample sample = begin_sample(sweep, sleeper);

	sweep->record.ticket = 0;
	sample.key.flags = SAMPLE_WANTS_TABLE;
	sweep->parts->sink.take(sweep->parts->sink.context, &sample);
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
	const struct sweep_parts *parts = sweep->parts;
	struct raw_sample sample = begin_sample(sweep, sleeper);

	if (monotonic_ns() > sweep->deadline_ns)
		return true;
	if (sleeper->end == END_COMPLETE)
		copy_stack(sweep, sleeper);
	if (sleeper->end == END_COMPLETE && sweep->pages.count) {
		sample.key.flags = SAMPLE_UNFINISHED;
		sample.user_frame_count = 0;
		sample.stack_pages = sweep->pages.items;
		sample.stack_page_count = sweep->pages.count;
		sample.interpreted_frames = sweep->interpreted;
		sample.interpreted_frame_count = runtime_set_read_frames(
			parts->runtimes,
			&(struct still_thread){ sleeper->wait.owner.exec_id,
						sleeper->thread_pointer, &sweep->memory },
			sweep->interpreted);
	}
	if (!sleepers_have_stayed(sampler_sleepers(parts->sampler), sleeper))
		return false;
	parts->sink.take(parts->sink.context, &sample);
	return true;
}

static void pass_over(void *context __attribute__((unused)),
		      const struct sleeper_record *sleeper __attribute__((unused)))
{
}

static void take_at_start(void *context, const struct sleeper_record *sleeper)
{
	struct sweep *sweep = context;

	announce(sweep, sleeper);
	if (sleeper->lacks_stack) {
		runtime_set_catch_up(sweep->parts->runtimes);
		send_stack(sweep, sleeper);
	}
	sweep->parts->serve(sweep->parts->sink.context);
}

static void take_at_end(void *context, const struct sleeper_record *sleeper)
{
	struct sweep *sweep = context;
	const struct sweep_parts *parts = sweep->parts;

	if (hashmap_get(&sweep->done, sleeper->key))
		return;
	if (sleeper->lacks_stack && !send_stack(sweep, sleeper)) {
		sweep->missed_any = true;
		return;
	}
	hashmap_put(&sweep->done, sleeper->key, sweep);
	if (sleeper->wait.count)
		parts->sink.take_wait(parts->sink.context, &sleeper->wait);
	parts->serve(parts->sink.context);
}

int sweep_at_start(const struct sweep_parts *parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = NEW(struct sweep);

	sweep->parts = parts;
	sweep->deadline_ns = monotonic_ns() + MAX_SWEEP_NS;
	// A thread that wakes before it has been listed loses its wait, so the first list is quick.
	int ret = sleepers_list(sampler_sleepers(parts->sampler), pass_over, NULL, err);

	if (!ret)
		ret = sleepers_list(sampler_sleepers(parts->sampler), take_at_start, sweep, err);
	runtime_set_catch_up(parts->runtimes);
	return ret;
}

int sweep_at_end(const struct sweep_parts *parts, struct error *err)
{
	AUTO_DESTROY(sweep) struct sweep *sweep = NEW(struct sweep);
	int ret = 0;

	sweep->parts = parts;
	sweep->deadline_ns = monotonic_ns() + MAX_SWEEP_NS;
	sweep->missed_any = true;
	runtime_set_catch_up(parts->runtimes);
	for (int pass = 0; pass < MAX_PASSES && sweep->missed_any && !ret; pass++) {
		sweep->missed_any = false;
		ret = sleepers_list(sampler_sleepers(parts->sampler), take_at_end, sweep, err);
	}
	return ret;
}
