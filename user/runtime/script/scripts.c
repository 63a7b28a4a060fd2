#include "runtime/script/scripts.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/script/binaries.h"
#include "runtime/script/reader.h"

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
	const struct script_binary *binary;
	struct runtime_process told; // to the kernel, or yet to be
};

struct scripts {
	struct runtime_host *host;
	const struct script_kind *kind;
	struct runtime_module named;
	struct runtime_module unnamed;
	struct script_binaries binaries;
	struct hashmap processes; // by exec id
	struct script_codes codes;
};

static void warn(struct scripts *scripts, const char *why)
{
	AUTO_FREE char *subject = mem_printf("a %s process", scripts->kind->language);

	script_binaries_warn(&scripts->binaries, subject, why);
}

static void join_family(struct scripts *scripts, struct known_process *known)
{
	known->family = families_join(&scripts->host->families, known->family_key, known->exec_id,
				      &known->told);
	if (!known->family)
		warn(scripts, "too many are running, or it has other interpreters");
}

static void tell_kernel(struct scripts *scripts, struct known_process *known)
{
	VEC_FOREACH(candidate, &known->candidates) {
		const struct probed_binary *probed = candidate->probed;
		const struct script_facts *facts = &probed->binary.facts;
		uint64_t within = facts->evaluation[0].start - candidate->range.file_offset;
		uint64_t bias = candidate->range.start + within - facts->evaluation_addr;
		struct script_process process = facts->process;

		if (known->family || !probed->is_readable || !scripts->host->families.sampler ||
		    within >= candidate->range.end - candidate->range.start)
			continue;
		known->binary = &probed->binary;
		known->told = (struct runtime_process){ .runtime = scripts->kind->runtime,
							.generated = facts->generated };
		known->told.generated.code_start += bias;
		process.base_addr += bias;
		memcpy(known->told.data, &process, sizeof(process));
		if (!families_has_other(&scripts->host->families, known->family_key,
					scripts->kind->runtime))
			join_family(scripts, known);
	}
}

static void tell_kernel_of_all(void *context)
{
	struct scripts *scripts = context;

	HASHMAP_FOREACH(entry, &scripts->processes)
		tell_kernel(scripts, entry->value);
}

void *scripts_create(struct runtime_host *host, const struct script_kind *kind)
{
	struct scripts *scripts = NEW(struct scripts);

	*scripts = (struct scripts){
		.host = host,
		.kind = kind,
		.named = { kind->module, "the interpreter's code objects", "" },
		.unnamed = { kind->module,
			     "the code object was swapped out, or there was no room for its name",
			     "Raise --map-size ring, or the agent's --max-memory." },
		.binaries = { .host = host,
			      .kind = kind,
			      .examined = tell_kernel_of_all,
			      .context = scripts },
	};
	return scripts;
}

static void known_destroy(struct scripts *scripts, struct known_process *known)
{
	hashmap_remove(&scripts->host->claimed, known->exec_id);
	families_leave(&scripts->host->families, known->family);
	VEC_FOREACH(candidate, &known->candidates)
		candidate->probed->users--;
	VEC_FREE(&known->candidates);
	free(known);
}

void scripts_destroy(void *context)
{
	struct scripts *scripts = context;

	HASHMAP_FOREACH(entry, &scripts->processes)
		known_destroy(scripts, entry->value);
	hashmap_free(&scripts->processes);
	script_binaries_free(&scripts->binaries);
	script_codes_free(&scripts->codes);
	free(scripts);
}

static struct known_process *find_process(struct scripts *scripts, const struct process *process)
{
	struct known_process *known = hashmap_get(&scripts->processes, process->exec_id);

	if (!known) {
		known = NEW(struct known_process);
		*known = (struct known_process){ .pid = process->pid,
						 .exec_id = process->exec_id,
						 .family_key = process->family };
		hashmap_put(&scripts->processes, process->exec_id, known);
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

// By its name, so that other programs cost no look at their files.
static bool may_be_in(const struct script_kind *kind, const struct mapped_file *file)
{
	const char *name = text_basename(file->path);

	for (const char *const *prefix = kind->file_prefixes; *prefix; prefix++) {
		if (text_starts_with(name, *prefix))
			return true;
	}
	return false;
}

// The programs that read the frames are loaded while the file is being examined.
static void prepare_kernel(struct scripts *scripts, const struct mapped_file *file)
{
	struct sampler *sampler = scripts->host->families.sampler;
	bool is_late = scripts->kind->runtime >= READERS_AT_START;

	if (sampler && (!is_late || sampler_can_read_late(sampler))) {
		if (is_late)
			sampler_load_late(sampler, LATE_READERS);
		return;
	}
	AUTO_FREE char *why =
		mem_printf(sampler ? "on this kernel only --unwind copy reads %s frames"
				   : "--unwind fp reads no %s frames",
			   scripts->kind->language);

	script_binaries_warn(&scripts->binaries, file->path, why);
}

void scripts_on_new_code(void *context, const struct process *process)
{
	struct scripts *scripts = context;
	struct known_process *known = hashmap_get(&scripts->processes, process->exec_id);

	if (known && known->family)
		return;
	VEC_FOREACH(item, &process->code.space->current) {
		struct mapped_file *file = (*item)->source ? (*item)->source->file : NULL;

		if (!file || !(may_be_in(scripts->kind, file) ||
			       hashmap_get(&scripts->binaries.by_module, file->module_id) ||
			       (file->module_id == process->exporter.module_id &&
				scripts->kind->runtime == process->exporter.runtime)))
			continue;
		add_candidate(known = find_process(scripts, process),
			      script_binaries_find(&scripts->binaries, file), *item);
		prepare_kernel(scripts, file);
	}
	if (known)
		tell_kernel(scripts, known);
}

void scripts_take_record(void *context, const struct record_header *header)
{
	struct scripts *scripts = context;
	const struct script_piece_record *record = (const void *)header;

	if (runtime_has_room(scripts->host, scripts->codes.recent_bytes))
		script_codes_add(&scripts->codes, &record->piece, record->bytes);
}

bool scripts_has_final_name(void *context, __u64 frame)
{
	return script_codes_find(&((struct scripts *)context)->codes,
				 script_frame_code_id(frame)) != NULL;
}

struct generated_rule scripts_generated_rule(void *context, const struct process *process)
{
	const struct known_process *known =
		hashmap_get(&((struct scripts *)context)->processes, process->exec_id);

	return known ? known->told.generated : (struct generated_rule){ 0 };
}

// The samples of the next drain may still be of code that was sent before.
static void age_codes(struct scripts *scripts)
{
	if (scripts->codes.recent_bytes <= scripts->host->max_bytes / 2)
		return;
	script_codes_age(&scripts->codes);
	sampler_shared_state(scripts->host->families.sampler)->names_epoch++;
}

static bool read_memory(void *memory, uint64_t process_addr, void *to, size_t size)
{
	return process_memory_read_kept(memory, process_addr, to, size);
}

size_t scripts_read_frames(void *context, const struct stopped_thread *thread, __u64 *frames)
{
	struct scripts *scripts = context;
	const struct known_process *known = hashmap_get(&scripts->processes, thread->exec_id);
	struct script_process process;

	if (!known || !known->family)
		return 0;
	memcpy(&process, known->told.data, sizeof(process));
	return script_read_thread(&(struct script_reader){ scripts->kind, &process, &scripts->codes,
							   read_memory, thread->memory,
							   thread->exec_id, thread->thread_pointer,
							   thread->is_main, scripts->host },
				  frames);
}

// The kernel reads one interpreter's frames in a process. That is the one that was found first,
// unless a sample shows another one running before that.
static void claim(struct scripts *scripts, struct known_process *known)
{
	struct hashmap *claimed = &scripts->host->claimed;

	if (!known->binary || hashmap_get(claimed, known->exec_id))
		return;
	hashmap_put(claimed, known->exec_id, scripts);
	if (!known->family)
		join_family(scripts, known);
}

void scripts_rewrite(void *context, const struct process *process, struct sample *sample,
		     __u64 *frames)
{
	struct scripts *scripts = context;
	struct known_process *known = hashmap_get(&scripts->processes, process->exec_id);
	const struct frames script = sample->interpreted;
	enum runtime_index runtime = scripts->kind->runtime;
	bool was_missing = sample->end == END_NO_SCRIPT_FRAMES;
	bool has_frames = false;

	if (!known)
		return;
	// Frames may also be another interpreter's, or have been read by way of a relative's.
	if (!known->binary || (script.count && frame_runtime(script.items[0]) != runtime))
		sample->interpreted.count = 0;
	if (known->binary) {
		has_frames =
			script_merge(known->binary, scripts->host->keeps_native, sample, frames);
	} else {
		VEC_FOREACH(candidate, &known->candidates)
			script_merge(&candidate->probed->binary, false, sample, frames);
	}
	sample->interpreted = script;
	const bool lacks[MISSING_COUNT] = {
		[MISSING_FRAMES] = !was_missing && sample->end == END_NO_SCRIPT_FRAMES
	};

	if (!has_frames && !lacks[MISSING_FRAMES])
		return;
	claim(scripts, known);
	runtime_tally_add(&scripts->host->tallies[runtime], sample, lacks);
}

bool scripts_name(const struct script_kind *kind, const struct script_codes *codes, __u64 frame,
		  struct names *names)
{
	const struct script_code *code = script_codes_find(codes, script_frame_code_id(frame));
	uint32_t position = script_frame_position(frame);

	if (!code)
		return false;
	AUTO_FREE char *name = kind->name(code);
	AUTO_FREE char *file = script_code_text(code, SCRIPT_FILE);
	struct source_frame source = { name, name, file, 0, code->header.first_line };

	if (position < SCRIPT_IN_EXTENSION)
		source.line = kind->line ? kind->line(code, position)
					 : code->header.first_position + position;
	if (*name)
		names_add_address(names, &source, 1);
	return *name;
}

const struct runtime_module *scripts_name_frame(void *context, __u64 frame, struct names *names,
						uint64_t *address)
{
	struct scripts *scripts = context;

	*address = frame & FRAME_VALUE_MASK;
	if (scripts_name(scripts->kind, &scripts->codes, frame, names))
		return &scripts->named;
	names_add_unnamed(names, scripts->unnamed.path, script_frame_code_id(frame));
	return &scripts->unnamed;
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
	struct scripts *scripts = context;
	struct known_process *known = value;
	const struct process *process = runtime_find_process(scripts->host, known->pid, exec_id);

	if (!process)
		known_destroy(scripts, known);
	else if (is_retry_due(known))
		scripts_on_new_code(scripts, process);
	return !process;
}

bool scripts_tidy(void *context)
{
	struct scripts *scripts = context;

	age_codes(scripts);
	hashmap_remove_if(&scripts->processes, review_process, scripts);
	script_binaries_trim(&scripts->binaries);
	return scripts->codes.recent_bytes != 0;
}

char *scripts_survey(const struct script_kind *kind, const struct mapped_file *file)
{
	struct script_facts facts;
	struct worker_usage usage;
	struct error err = { 0 };

	if (!may_be_in(kind, file) || script_probe(kind, file, &facts, &usage, &err) ||
	    !*facts.version)
		return NULL;
	if (facts.refusal)
		return mem_printf("no %s frames can be read: it is %s %s%s.", kind->language,
				  kind->title, facts.version, kind->refusals[facts.refusal]);
	return mem_printf("%s %s, whose frames are read from its memory.", kind->title,
			  facts.version);
}
