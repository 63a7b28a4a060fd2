#include "runtime/python/python.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/python/binaries.h"
#include "runtime/python/families.h"
#include "runtime/python/reader.h"

// Code is forgotten only after a drain, and until then may take this many times its share.
#define MAX_OVERSHOOT 3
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
	struct python_family *family; // null until the kernel has been told
	const struct python_binary *binary;
	struct python_process told;
};

struct python {
	struct runtime_options options;
	struct python_binaries binaries;
	struct python_families families;
	struct hashmap processes; // by exec_id
	struct python_codes codes;
};

static void tell_kernel(struct python *python, struct known_process *known)
{
	VEC_FOREACH(candidate, &known->candidates) {
		const struct probed_binary *probed = candidate->probed;
		const struct python_facts *facts = &probed->binary.facts;
		uint64_t within = facts->evaluation[0].start - candidate->range.file_offset;

		if (known->family || !probed->layout || !python->options.interpreters ||
		    within >= candidate->range.end - candidate->range.start)
			continue;
		known->binary = &probed->binary;
		known->told = (struct python_process){
			candidate->range.start + within + facts->runtime_distance, *probed->layout
		};
		known->family = python_families_join(&python->families, known->family_key,
						     known->exec_id, &known->told);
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

struct python *python_create(const struct runtime_options *options)
{
	struct python *python = NEW(struct python);

	python->options = *options;
	python->binaries = (struct python_binaries){ .thread = options->thread,
						     .examined = tell_kernel_of_all,
						     .context = python };
	python->families.interpreters = options->interpreters;
	return python;
}

static void known_destroy(struct python *python, struct known_process *known)
{
	python_families_leave(&python->families, known->family);
	VEC_FOREACH(candidate, &known->candidates)
		candidate->probed->users--;
	VEC_FREE(&known->candidates);
	free(known);
}

void python_destroy(struct python *python)
{
	HASHMAP_FOREACH(entry, &python->processes)
		known_destroy(python, entry->value);
	hashmap_free(&python->processes);
	python_families_free(&python->families);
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

void python_meet(struct python *python, const struct process *process)
{
	struct known_process *known = hashmap_get(&python->processes, process->exec_id);

	if (known && known->family)
		return;
	VEC_FOREACH(item, &process->space->current) {
		struct mapped_file *file = (*item)->source ? (*item)->source->file : NULL;
		struct probed_binary *probed =
			file ? python_binaries_find(&python->binaries, file) : NULL;

		if (!probed)
			continue;
		add_candidate(known = find_process(python, process), probed, *item);
		if (!python->options.interpreters)
			python_binaries_warn(&python->binaries, file->path,
					     "--unwind fp reads no Python frames");
	}
	if (known)
		tell_kernel(python, known);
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
	const struct known_process *known = hashmap_get(&python->processes, thread->exec_id);

	if (!known || !known->family)
		return 0;
	return python_read_thread(&(struct python_thread){ &known->told, thread->memory,
							   thread->exec_id,
							   thread->thread_pointer },
				  &python->codes, frames);
}

void python_rewrite(struct python *python, struct mixed_stack *stack)
{
	const struct known_process *known =
		hashmap_get(&python->processes, stack->process->exec_id);

	if (!known)
		return;
	if (known->binary) {
		python_merge(known->binary, python->options.keeps_native, stack);
		return;
	}
	// Any frames that came with it were read by way of a relative's interpreter.
	stack->interpreted_frame_count = 0;
	VEC_FOREACH(candidate, &known->candidates)
		python_merge(&candidate->probed->binary, python->options.keeps_native, stack);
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
	const struct process *process = runtime_find_process(&python->options, known->pid, exec_id);

	if (!process)
		known_destroy(python, known);
	else if (is_retry_due(known))
		python_meet(python, process);
	return !process;
}

void python_tidy(struct python *python)
{
	age_codes(python);
	hashmap_remove_if(&python->processes, review_process, python);
	python_binaries_trim(&python->binaries);
}

struct worker_usage python_usage(const struct python *python)
{
	return python->binaries.usage;
}
