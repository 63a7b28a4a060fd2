// CPython: telling the kernel which processes run it, and making sense of their frames.
#include "base/clock.h"
#include "base/memory.h"
#include "runtime/python/binaries.h"
#include "runtime/python/reader.h"

#define MAX_CANDIDATES 16

// A mapping of a file that may hold the interpreter.
struct candidate {
	struct probed_binary *probed;
	struct file_range range;
};

struct known_process {
	uint32_t pid;
	uint64_t exec_id;
	uint64_t family_key;
	VEC(struct candidate) candidates;
	struct family *family; // null until the kernel has been told
	const struct python_binary *binary;
	struct python_process told; // to the kernel
};

struct python {
	struct runtime_host *host;
	struct python_binaries binaries;
	struct hashmap processes; // by exec id
	struct python_codes codes;
};

static void tell_kernel(struct python *python, struct known_process *known)
{
	VEC_FOREACH(candidate, &known->candidates) {
		const struct probed_binary *probed = candidate->probed;
		const struct python_facts *facts = &probed->binary.facts;
		uint64_t within = facts->evaluation[0].start - candidate->range.file_offset;

		if (known->family || !probed->layout || !python->host->families.sampler ||
		    within >= candidate->range.end - candidate->range.start)
			continue;
		known->binary = &probed->binary;
		known->told = (struct python_process){
			candidate->range.start + within + facts->runtime_distance, *probed->layout
		};
		struct runtime_process entry = { .runtime = RUNTIME_python };

		memcpy(entry.data, &known->told, sizeof(known->told));
		known->family = families_join(&python->host->families, known->family_key,
					      known->exec_id, &entry);
		if (!known->family)
			python_binaries_warn(&python->binaries, "a Python process",
					     "too many are running");
	}
}

static void tell_kernel_of_all(void *context)
{
	struct python *python = context;

	HASHMAP_FOREACH(entry, &python->processes)
		tell_kernel(python, entry->value);
}

static void *create(struct runtime_host *host)
{
	struct python *python = NEW(struct python);

	python->host = host;
	python->binaries = (struct python_binaries){ .host = host,
						     .examined = tell_kernel_of_all,
						     .context = python };
	return python;
}

static void known_destroy(struct python *python, struct known_process *known)
{
	families_leave(&python->host->families, known->family);
	VEC_FOREACH(candidate, &known->candidates)
		candidate->probed->users--;
	VEC_FREE(&known->candidates);
	free(known);
}

static void destroy(void *context)
{
	struct python *python = context;

	HASHMAP_FOREACH(entry, &python->processes)
		known_destroy(python, entry->value);
	hashmap_free(&python->processes);
	python_binaries_free(&python->binaries);
	python_codes_free(&python->codes);
	free(python);
}

static struct known_process *find_process(struct python *python, const struct process *process)
{
	struct known_process *known = hashmap_get(&python->processes, process->exec_id);

	if (!known) {
		known = NEW(struct known_process);
		*known = (struct known_process){ .pid = process->pid,
						 .exec_id = process->exec_id,
						 .family_key = process->family };
		hashmap_put(&python->processes, process->exec_id, known);
	}
	return known;
}

static void add_candidate(struct known_process *known, struct probed_binary *probed,
			  const struct mapping *mapping)
{
	VEC_FOREACH(candidate, &known->candidates) {
		if (candidate->probed == probed && candidate->range.start == mapping->start)
			return;
	}
	if (known->candidates.count == MAX_CANDIDATES)
		return;
	probed->users++;
	VEC_PUSH(&known->candidates, { probed,
				       { mapping->start, mapping->end,
					 mapping_file_offset(mapping, mapping->start) } });
}

static void on_new_code(void *context, const struct process *process)
{
	struct python *python = context;
	struct known_process *known = hashmap_get(&python->processes, process->exec_id);

	if (known && known->family)
		return;
	VEC_FOREACH(item, &process->code.space->current) {
		struct mapped_file *file = (*item)->source ? (*item)->source->file : NULL;
		struct probed_binary *probed =
			file ? python_binaries_find(&python->binaries, file) : NULL;

		if (!probed)
			continue;
		add_candidate(known = find_process(python, process), probed, *item);
		if (!python->host->families.sampler)
			python_binaries_warn(&python->binaries, file->path,
					     "--unwind fp reads no Python frames");
	}
	if (known)
		tell_kernel(python, known);
}

static void take_record(void *context, const struct record_header *header)
{
	struct python *python = context;
	const struct python_piece_record *record = (const void *)header;

	if (runtime_has_room(python->host, python->codes.recent_bytes))
		python_codes_add(&python->codes, &record->piece, record->bytes);
}

static bool has_final_name(void *python, __u64 frame)
{
	return python_codes_can_name(&((struct python *)python)->codes, frame);
}

// The samples of the next drain may still be of code that was sent before.
static void age_codes(struct python *python)
{
	if (python->codes.recent_bytes <= python->host->max_bytes / 2)
		return;
	python_codes_age(&python->codes);
	sampler_shared_state(python->host->families.sampler)->names_epoch++;
}

static size_t read_frames(void *context, const struct stopped_thread *thread, __u64 *frames)
{
	struct python *python = context;
	const struct known_process *known = hashmap_get(&python->processes, thread->exec_id);

	if (!known || !known->family)
		return 0;
	return python_read_thread(&(struct python_thread){ &known->told, thread->memory,
							   thread->exec_id,
							   thread->thread_pointer },
				  &python->codes, frames);
}

static void rewrite(void *context, const struct process *process, struct sample *sample,
		    __u64 *frames)
{
	struct python *python = context;
	const struct known_process *known = hashmap_get(&python->processes, process->exec_id);

	if (!known)
		return;
	if (known->binary) {
		python_merge(known->binary, python->host->keeps_native, sample, frames);
	} else {
		// Any frames that came with it were read by way of a relative's interpreter.
		sample->interpreted.count = 0;
		VEC_FOREACH(candidate, &known->candidates)
			python_merge(&candidate->probed->binary, python->host->keeps_native, sample,
				     frames);
	}
	const bool lacks[MISSING_COUNT] = { [MISSING_FRAMES] =
						    sample->end == END_NO_SCRIPT_FRAMES };

	if (sample->interpreted.count || lacks[MISSING_FRAMES])
		runtime_tally_add(&python->host->tallies[RUNTIME_python], sample, lacks);
}

static const struct runtime_module *name_frame(void *context, __u64 frame, struct names *names,
					       uint64_t *address)
{
	struct python *python = context;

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

static bool is_retry_due(const struct known_process *known)
{
	VEC_FOREACH(candidate, &known->candidates) {
		if (candidate->probed->retry_ns <= monotonic_ns())
			return true;
	}
	return false;
}

// Returns whether the process is gone.
static bool review_process(void *context, uint64_t exec_id, void *value)
{
	struct python *python = context;
	struct known_process *known = value;
	const struct process *process = runtime_find_process(python->host, known->pid, exec_id);

	if (!process)
		known_destroy(python, known);
	else if (is_retry_due(known))
		on_new_code(python, process);
	return !process;
}

static bool tidy(void *context)
{
	struct python *python = context;

	age_codes(python);
	hashmap_remove_if(&python->processes, review_process, python);
	python_binaries_trim(&python->binaries);
	return python->codes.recent_bytes != 0;
}

const struct runtime_ops python_runtime = {
	.create = create,
	.destroy = destroy,
	.on_new_code = on_new_code,
	.rewrite = rewrite,
	.name_frame = name_frame,
	.tidy = tidy,
	.has_final_name = has_final_name,
	.take_record = take_record,
	.read_frames = read_frames,
	.worker_main = python_probe_main,
};
