#include "runtime/runtimes.h"

#include <poll.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"

#define DECLARE_OPS(name) extern const struct runtime_ops name##_runtime;
#define LIST_OPS(name) &name##_runtime,
#define LIST_NAME(name) #name,

FOR_EACH_RUNTIME(DECLARE_OPS, DECLARE_OPS, DECLARE_OPS)

static const struct runtime_ops *const ops[] = { FOR_EACH_RUNTIME(LIST_OPS, LIST_OPS, LIST_OPS) };
static const char *const runtime_names[] = { FOR_EACH_RUNTIME(LIST_NAME, LIST_NAME, LIST_NAME) };

void runtime_warn(struct runtime_host *host, const char *subject, const char *why)
{
	uint32_t given = pool_count(&host->warnings);

	if (pool_add_string(&host->warnings, why) == given)
		log_warning("%s: %s", subject, why);
}

// The host is the first member of the runtimes.
static bool names_generated_code(const struct runtime_host *host, const struct process *process)
{
	void *const *each = ((const struct runtimes *)host)->each;

	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		if (ops[i]->names_generated_code && ops[i]->names_generated_code(each[i], process))
			return true;
	}
	return false;
}

int runtimes_start(struct runtimes *runtimes, struct error *err)
{
	int ret = job_thread_create(&runtimes->host.thread, err);

	runtimes->max_bytes = runtimes->host.max_bytes;
	runtimes->host.names_generated_code = names_generated_code;
	for (size_t i = 0; i < RUNTIME_COUNT && !ret; i++) {
		runtimes->host.tallies[i].name = runtime_names[i];
		runtimes->each[i] = ops[i]->create(&runtimes->host);
	}
	return ret;
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes->each[0])
		return;
	runtimes->host.is_closing = true;
	job_thread_destroy(runtimes->host.thread);
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		ops[i]->destroy(runtimes->each[i]);
	families_free(&runtimes->host.families);
	hashmap_free(&runtimes->host.claimed);
	pool_free(&runtimes->host.warnings);
}

void runtimes_catch_up(struct runtimes *runtimes)
{
	struct job_thread *thread = runtimes->host.thread;

	while (job_thread_pending(thread)) {
		poll(&(struct pollfd){ job_thread_fd(thread), POLLIN, 0 }, 1, -1);
		job_thread_collect(thread);
	}
}

// A process may have very many mappings, and its samples may come one after another.
void runtimes_on_new_code(struct runtimes *runtimes, const struct process *process)
{
	const uint64_t state[] = { process->exec_id, process->code.space->version,
				   process->code.sampled_mappings, process->files.opened };
	uint64_t code = hash_bytes(state, sizeof(state));

	for (size_t i = 0; i < RUNTIME_COUNT && code != runtimes->last_code; i++)
		ops[i]->on_new_code(runtimes->each[i], process);
	runtimes->last_code = code;
}

const char *const *runtimes_exports(void)
{
	static const char *exports[RUNTIME_COUNT];

	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		exports[i] = ops[i]->export;
	return exports;
}

void runtimes_on_export(struct runtimes *runtimes, struct process *process, uint32_t module_id,
			size_t runtime)
{
	if (process->exporter.module_id || runtime >= RUNTIME_COUNT || !ops[runtime]->export)
		return;
	process->exporter.module_id = module_id;
	process->exporter.runtime = (uint32_t)runtime;
	ops[runtime]->on_new_code(runtimes->each[runtime], process);
}

struct generated_rule runtimes_generated_rule(struct runtimes *runtimes,
					      const struct process *process)
{
	struct generated_rule rule = { 0 };

	for (size_t i = 0; i < RUNTIME_COUNT && !rule.tries; i++) {
		if (ops[i]->generated_rule)
			rule = ops[i]->generated_rule(runtimes->each[i], process);
	}
	return rule;
}

void runtimes_take_record(struct runtimes *runtimes, const struct record_header *header)
{
	size_t i = header->type - RECORD_FIRST_RUNTIME;

	ops[i]->take_record(runtimes->each[i], header);
}

size_t runtimes_read_frames(struct runtimes *runtimes, const struct stopped_thread *thread,
			    __u64 *frames)
{
	size_t count = 0;

	for (size_t i = 0; i < RUNTIME_COUNT && !count; i++)
		count = ops[i]->read_frames ? ops[i]->read_frames(runtimes->each[i], thread, frames)
					    : 0;
	return count;
}

uint64_t runtimes_next_change_ns(struct runtimes *runtimes, const struct process *process,
				 const struct sample *sample)
{
	uint64_t first_ns = NO_DEADLINE;

	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		uint64_t change_ns =
			ops[i]->next_change_ns
				? ops[i]->next_change_ns(runtimes->each[i], process, sample)
				: NO_DEADLINE;

		first_ns = MIN(first_ns, change_ns);
	}
	return first_ns;
}

void runtimes_rewrite(struct runtimes *runtimes, const struct process *process,
		      struct sample *sample)
{
	sample->user.items =
		memcpy(runtimes->frames, sample->user.items, sample->user.count * sizeof(__u64));
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		ops[i]->rewrite(runtimes->each[i], process, sample, runtimes->frames);
}

bool runtimes_has_final_name(struct runtimes *runtimes, __u64 frame)
{
	size_t i = frame_runtime(frame);

	return ops[i]->has_final_name && ops[i]->has_final_name(runtimes->each[i], frame);
}

const struct runtime_module *runtimes_name_frame(struct runtimes *runtimes, __u64 frame,
						 struct names *names, uint64_t *address)
{
	size_t i = frame_runtime(frame);

	return ops[i]->name_frame(runtimes->each[i], frame, names, address);
}

void runtimes_end_window(struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		if (ops[i]->end_window)
			ops[i]->end_window(runtimes->each[i]);
	}
}

void runtimes_tidy(struct runtimes *runtimes)
{
	size_t holders = 0;

	runtimes->last_code = 0;
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		holders += ops[i]->tidy(runtimes->each[i]);
	runtimes->host.max_bytes = runtimes->max_bytes / (holders ?: 1);
}

struct stepper runtimes_find_stepper(struct runtimes *runtimes, const struct process *process)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		enum stepping stepping = ops[i]->stepping
						 ? ops[i]->stepping(runtimes->each[i], process)
						 : STEPS_NOTHING;

		if (stepping == STEPS_NOTHING)
			continue;
		runtimes->has_stepped = true;
		return (struct stepper){ ops[i], runtimes->each[i], i, stepping };
	}
	return (struct stepper){ 0 };
}

struct worker_usage runtimes_usage(const struct runtimes *runtimes)
{
	struct worker_usage sum = runtimes->host.usage;

	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		struct worker_usage used = ops[i]->usage ? ops[i]->usage(runtimes->each[i])
							 : (struct worker_usage){ 0 };

		sum.cpu_ns += used.cpu_ns;
		sum.peak_rss_bytes += used.peak_rss_bytes;
		sum.rss_bytes += used.rss_bytes;
	}
	return sum;
}

char *runtimes_survey(uint32_t tid, struct mapped_file *file, const struct code_region *region)
{
	char *found = NULL;

	for (size_t i = 0; i < RUNTIME_COUNT && !found; i++)
		found = ops[i]->survey ? ops[i]->survey(tid, file, region) : NULL;
	return found;
}

void runtimes_worker_main(const char *role, int argc, char **argv)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		if (ops[i]->worker_main && !strcmp(role, runtime_names[i]))
			ops[i]->worker_main(argc, argv);
	}
}
