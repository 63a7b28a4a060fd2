#include "runtime/runtime_set.h"

#include <poll.h>

#include "base/hash.h"
#include "runtime/perf_map/perf_map_runtime.h"
#include "runtime/python/python.h"

struct runtime_set {
	struct job_thread *thread;
	struct python *python;
	struct jit *jit;
	uint64_t last_met; // a process may have very many mappings, and come again and again
};

int runtime_set_create(const struct runtime_options *options, struct runtime_set **out,
		       struct error *err)
{
	struct runtime_options each = *options;
	int ret = job_thread_create(&each.thread, err);

	if (ret)
		return ret;
	struct runtime_set *set = *out = NEW(struct runtime_set);

	set->thread = each.thread;
	each.max_bytes /= 2;
	set->python = python_create(&each);
	set->jit = jit_create(&each);
	return 0;
}

void runtime_set_destroy(struct runtime_set *set)
{
	if (!set)
		return;
	job_thread_destroy(set->thread);
	python_destroy(set->python);
	jit_destroy(set->jit);
	free(set);
}

void runtime_set_meet(struct runtime_set *set, const struct process *process)
{
	const uint64_t state[] = { process->exec_id, process->space->version,
				   process->sampled_mappings };
	uint64_t stamp = hash_bytes(state, sizeof(state));

	if (stamp == set->last_met)
		return;
	set->last_met = stamp;
	python_meet(set->python, process);
	jit_meet(set->jit, process);
}

int runtime_set_fd(const struct runtime_set *set)
{
	return job_thread_fd(set->thread);
}

void runtime_set_collect(struct runtime_set *set)
{
	job_thread_collect(set->thread);
}

void runtime_set_catch_up(struct runtime_set *set)
{
	while (job_thread_pending(set->thread)) {
		poll(&(struct pollfd){ runtime_set_fd(set), POLLIN, 0 }, 1, -1);
		runtime_set_collect(set);
	}
}

void runtime_set_take_python_piece(struct runtime_set *set,
				   const struct python_piece_record *record)
{
	python_take_piece(set->python, record);
}

size_t runtime_set_read_frames(struct runtime_set *set, const struct still_thread *thread,
			       __u64 frames[MAX_INTERPRETED_FRAMES])
{
	return python_read_frames(set->python, thread, frames);
}

void runtime_set_rewrite(struct runtime_set *set, struct mixed_stack *stack)
{
	python_rewrite(set->python, stack);
	jit_rewrite(set->jit, stack);
}

bool runtime_set_owns(__u64 frame)
{
	return frame_kind(frame) == FRAME_PYTHON || frame_kind(frame) == FRAME_JIT;
}

bool runtime_set_can_name(const struct runtime_set *set, __u64 frame)
{
	return frame_kind(frame) == FRAME_PYTHON && python_can_name(set->python, frame);
}

const struct runtime_module *runtime_set_name(struct runtime_set *set, __u64 frame,
					      struct names *names, uint64_t *address)
{
	return frame_kind(frame) == FRAME_PYTHON ? python_name(set->python, frame, names, address)
						 : jit_name(set->jit, frame, names, address);
}

void runtime_set_end_window(struct runtime_set *set)
{
	jit_end_window(set->jit);
}

void runtime_set_tidy(struct runtime_set *set)
{
	set->last_met = 0;
	python_tidy(set->python);
	jit_tidy(set->jit);
}

void runtime_set_take_time(struct runtime_set *set)
{
	jit_take_time(set->jit);
}

struct worker_usage runtime_set_usage(const struct runtime_set *set)
{
	return python_usage(set->python);
}
