#include "runtime/python.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/python_layouts.h"
#include "runtime/python_merge.h"
#include "runtime/python_reader.h"

// Files that no process runs any more are remembered up to this many.
#define MAX_BINARIES 256
// Code is forgotten only after a drain, and until then may take this many times its share.
#define MAX_OVERSHOOT 3
#define MAX_CANDIDATES 16
#define RETRY_PAUSE_NS (10 * NS_PER_SEC)

struct probed_binary {
	struct python_binary binary;
	const struct python_layout *layout; // null unless its frames can be read
	uint64_t retry_ns;		    // after a look that failed; else NO_DEADLINE
	unsigned users;
};

// A mapping of a file that may hold the interpreter.
struct candidate {
	struct probed_binary *probed;
	struct file_range range;
};

struct known_process {
	uint32_t pid;
	VEC(struct candidate) candidates;
	const struct python_binary *binary; // null until the kernel has been told
	struct python_process told;
};

struct python {
	struct runtime_options options;
	struct hashmap binaries;  // by module id
	struct hashmap processes; // by incarnation
	struct python_codes codes;
	struct pool warnings; // that have been given
	struct worker_usage usage;
};

struct probe_job {
	struct job job;
	struct python *python;
	struct probed_binary *probed;
	struct mapped_file *file;
	struct python_facts facts;
	struct worker_usage usage;
	struct error err;
};

struct python *python_create(const struct runtime_options *options)
{
	struct python *python = NEW(struct python);

	python->options = *options;
	return python;
}

static void process_destroy(struct known_process *process)
{
	VEC_FOREACH(candidate, &process->candidates)
		candidate->probed->users--;
	VEC_FREE(&process->candidates);
	free(process);
}

void python_destroy(struct python *python)
{
	HASHMAP_FOREACH(entry, &python->processes)
		process_destroy(entry->value);
	HASHMAP_FOREACH(entry, &python->binaries)
		free(entry->value);
	hashmap_free(&python->processes);
	hashmap_free(&python->binaries);
	python_codes_free(&python->codes);
	pool_free(&python->warnings);
	free(python);
}

static void warn_once(struct python *python, const char *subject, const char *why)
{
	uint32_t given = pool_count(&python->warnings);

	if (pool_add_string(&python->warnings, why) == given)
		log_warning("%s keeps its native frames alone: %s", subject, why);
}

static void tell_kernel(struct python *python, struct known_process *process)
{
	const struct image *latest = processes_latest(python->options.processes, process->pid);

	// The kernel's entry for that pid belongs to what it runs now.
	if (!latest || latest->incarnation != process->told.incarnation)
		return;
	VEC_FOREACH(candidate, &process->candidates) {
		const struct python_facts *facts = &candidate->probed->binary.facts;
		uint64_t within = facts->evaluation[0].start - candidate->range.file_offset;

		if (process->binary || !candidate->probed->layout ||
		    within >= candidate->range.end - candidate->range.start)
			continue;
		process->told.runtime_addr =
			candidate->range.start + within + facts->runtime_distance;
		process->told.layout = *candidate->probed->layout;
		if (interpreters_add_python(python->options.interpreters, process->pid,
					    &process->told))
			process->binary = &candidate->probed->binary;
		else
			warn_once(python, "a Python process", "too many are running");
	}
}

static const struct python_layout *choose_layout(struct python *python, const char *path,
						 const struct python_facts *facts)
{
	const struct python_layout *layout = python_layout_of(facts->minor);

	if (facts->build == PYTHON_ABSENT)
		return NULL;
	if (layout && facts->build == PYTHON_STANDARD)
		return layout;
	AUTO_FREE char *version = facts->minor ? mem_printf("3.%u", (uint8_t)facts->minor)
					       : mem_strdup("from before 3.10");
	AUTO_FREE char *why = mem_printf("it is %s %s, and sonde reads the Python frames of "
					 "standard builds of " PYTHON_VERSIONS,
					 facts->build == PYTHON_STANDARD ? "CPython"
					 : facts->build == PYTHON_FREE_THREADED
						 ? "a free-threaded CPython"
						 : "a CPython that traces references,",
					 version);

	warn_once(python, path, why);
	return NULL;
}

// The worker lives for this one file: there are few, and its memory is better spared.
static void run_probe(struct job *base)
{
	struct probe_job *job = (struct probe_job *)base;
	const struct mapped_file *file = job->file;
	struct worker *worker = python_probe_create();

	python_probe_call(worker, &(struct binary){ file->module_id, file->fd, -1, file->path },
			  &job->facts, &job->err);
	job->usage = worker_usage(worker);
	worker_destroy(worker);
}

static void finish_probe(struct job *base)
{
	AUTO_FREE struct probe_job *job = (struct probe_job *)base;
	struct python *python = job->python;

	if (job->err.message[0]) {
		warn_once(python, job->file->path, job->err.message);
		job->probed->retry_ns = monotonic_ns() + RETRY_PAUSE_NS;
	}
	python->usage.cpu_ns += job->usage.cpu_ns;
	python->usage.peak_rss_bytes = MAX(python->usage.peak_rss_bytes, job->usage.peak_rss_bytes);
	job->probed->binary.facts = job->facts;
	job->probed->layout = choose_layout(python, job->file->path, &job->facts);
	job->probed->users--;
	mapped_file_release(job->file);
	HASHMAP_FOREACH(entry, &python->processes)
		tell_kernel(python, entry->value);
}

static struct probed_binary *find_binary(struct python *python, struct mapped_file *file)
{
	struct probed_binary *probed = hashmap_get(&python->binaries, file->module_id);

	if ((probed && monotonic_ns() < probed->retry_ns) || file->fd < 0)
		return probed;
	struct probe_job *job = NEW(struct probe_job);

	probed = probed ?: NEW(struct probed_binary);
	probed->retry_ns = NO_DEADLINE;
	probed->binary.module_id = file->module_id;
	probed->users++;
	hashmap_put(&python->binaries, file->module_id, probed);
	*job = (struct probe_job){ .job = { .run = run_probe, .finish = finish_probe },
				   .python = python,
				   .probed = probed,
				   .file = mapped_file_hold(file) };
	job_thread_submit(python->options.thread, &job->job);
	return probed;
}

// By its name, so that other programs cost no look at their files.
static bool may_be_python(const struct mapped_file *file)
{
	const char *name = text_basename(file->path);

	return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
	       text_starts_with(name, "platform-python");
}

static struct known_process *find_process(struct python *python, const struct image *image)
{
	struct known_process *process = hashmap_get(&python->processes, image->incarnation);

	if (!process) {
		process = NEW(struct known_process);
		process->pid = image->pid;
		process->told.incarnation = image->incarnation;
		hashmap_put(&python->processes, image->incarnation, process);
	}
	return process;
}

static void add_candidate(struct known_process *process, struct probed_binary *probed,
			  const struct mapping *mapping)
{
	VEC_FOREACH(candidate, &process->candidates) {
		if (candidate->probed == probed && candidate->range.start == mapping->start)
			return;
	}
	if (process->candidates.count == MAX_CANDIDATES)
		return;
	probed->users++;
	VEC_PUSH(&process->candidates, { probed,
					 { mapping->start, mapping->end,
					   mapping_file_offset(mapping, mapping->start) } });
}

void python_meet(struct python *python, const struct image *image)
{
	struct known_process *process = hashmap_get(&python->processes, image->incarnation);

	if (process && process->binary)
		return;
	VEC_FOREACH(item, &image->space->current) {
		struct mapped_file *file = (*item)->source ? (*item)->source->file : NULL;

		if (!file || !may_be_python(file))
			continue;
		if (!python->options.interpreters) {
			warn_once(python, file->path, "--unwind fp reads no Python frames");
			return;
		}
		struct probed_binary *probed = find_binary(python, file);

		if (probed)
			add_candidate(process = find_process(python, image), probed, *item);
	}
	if (process)
		tell_kernel(python, process);
}

void python_take_piece(struct python *python, const struct python_piece_record *record)
{
	if (python->codes.recent_bytes < MAX_OVERSHOOT * python->options.max_bytes)
		python_codes_add(&python->codes, &record->piece, record->bytes);
}

bool python_can_name(const struct python *python, __u64 frame)
{
	return python_codes_can_name(&python->codes, frame);
}

// The samples of the next drain may still be of code that was sent before.
static void age_codes(struct python *python)
{
	if (python->codes.recent_bytes <= python->options.max_bytes / 2)
		return;
	python_codes_age(&python->codes);
	interpreters_resend_python_code(python->options.interpreters);
}

size_t python_read_frames(struct python *python, const struct still_thread *thread,
			  __u64 frames[MAX_INTERPRETED_FRAMES])
{
	const struct known_process *process = hashmap_get(&python->processes, thread->incarnation);

	if (!process || !process->binary)
		return 0;
	return python_read_thread(
		&(struct python_thread){ &process->told, thread->memory, thread->thread_pointer },
		&python->codes, frames);
}

void python_rewrite(struct python *python, struct mixed_stack *stack)
{
	const struct known_process *process =
		stack->interpreted_frame_count
			? hashmap_get(&python->processes, stack->image->incarnation)
			: NULL;

	if (process && process->binary)
		python_merge(process->binary, python->options.keeps_native, stack);
}

const struct runtime_module *python_name(const struct python *python, __u64 frame,
					 struct names *names, uint64_t *address)
{
	static const struct runtime_module named = { "[python]", "the interpreter's code objects",
						     "" };
	static const struct runtime_module unnamed = {
		"[python]", "the code object was swapped out, or there was no room for its name",
		"Raise --map-size ring, or the agent's --max-memory."
	};

	*address = frame & FRAME_VALUE_MASK;
	if (python_codes_name(&python->codes, frame, names))
		return &named;
	names_add_unnamed(names, unnamed.path, python_frame_code_id(frame));
	return &unnamed;
}

void python_tidy(struct python *python)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	age_codes(python);
	HASHMAP_FOREACH(entry, &python->processes) {
		const struct known_process *process = entry->value;

		if (!runtime_find_image(&python->options, process->pid, entry->key))
			VEC_PUSH(&gone, entry->key);
	}
	VEC_FOREACH(incarnation, &gone) {
		struct known_process *process = hashmap_remove(&python->processes, *incarnation);

		if (process->binary)
			interpreters_remove_python(python->options.interpreters, process->pid,
						   *incarnation);
		process_destroy(process);
	}
	if (python->binaries.count <= MAX_BINARIES)
		return;
	gone.count = 0;
	HASHMAP_FOREACH(entry, &python->binaries) {
		if (!((const struct probed_binary *)entry->value)->users)
			VEC_PUSH(&gone, entry->key);
	}
	VEC_FOREACH(module_id, &gone)
		free(hashmap_remove(&python->binaries, *module_id));
}

struct worker_usage python_usage(const struct python *python)
{
	return python->usage;
}
