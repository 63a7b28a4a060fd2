#include "cli/disassembly.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "symbolize/instructions.h"

#define WORKER_BYTES (512 * MIB)

// What the samples do with one location.
struct use {
	bool is_used;
	bool is_leaf;
	const char *match; // the name of a function in it that is asked for
	// Each is an index in the listing plus 1, or 0.
	uint32_t instruction;
	uint32_t function;
};

struct job {
	const struct profile *profile;
	size_t value_index;
	struct use *uses;
	struct worker *worker;
	struct symbolizer *symbolizer;
	struct listing *listing;
	VEC(struct error) problems;
};

static void job_free(struct job *job)
{
	free(job->uses);
	worker_destroy(job->worker);
	symbolizer_destroy(job->symbolizer);
	VEC_FREE(&job->problems);
}

// Empty for a sample that has nothing of this sample type. The caller frees it.
static uint32_t *stack_of(const struct job *job, uint32_t sample, size_t *depth)
{
	AUTO_FREE uint32_t *stack =
		profile_stack(job->profile, profile_sample(job->profile, sample)->stack, depth);

	if (!profile_values(job->profile, sample)[job->value_index])
		*depth = 0;
	return TAKE(stack);
}

static void find_uses(struct job *job, const struct patterns *patterns)
{
	const struct profile *profile = job->profile;

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		size_t depth;
		AUTO_FREE uint32_t *stack = stack_of(job, sample, &depth);

		while (depth--) {
			job->uses[stack[depth]].is_used = true;
			job->uses[stack[depth]].is_leaf |= !depth;
		}
	}
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		size_t count;
		const struct profile_line *lines = profile_lines(profile, location, &count);

		while (job->uses[location].is_used && count--) {
			const struct profile_function *function =
				profile_function(profile, lines[count].function);
			const char *name =
				profile_string(profile, function->name ?: function->system_name);

			if (patterns_match(patterns, name))
				job->uses[location].match = name;
		}
	}
}

static struct profile_mapping mapping_of(const struct profile *profile, uint32_t location)
{
	uint32_t index = profile->locations.items[location].mapping;

	return index == NO_MAPPING ? (struct profile_mapping){ 0 } : profile->mappings.items[index];
}

// Several processes may have mapped one file, each at its own address.
static bool is_in_file(const struct job *job, uint32_t location, const struct profile_mapping *file,
		       uint64_t *file_offset)
{
	struct profile_mapping mapping = mapping_of(job->profile, location);

	*file_offset = job->profile->locations.items[location].address - mapping.start +
		       mapping.file_offset;
	return job->uses[location].is_used && mapping.build_id == file->build_id &&
	       (mapping.build_id || mapping.path == file->path);
}

static const char *keep(struct listing *listing, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	return pool_get(&listing->texts, pool_add_string(&listing->texts, printable));
}

static const struct source_frame *outermost(const struct names *names, size_t index)
{
	const struct address_names *answer = &names->addresses.items[index];

	return &names->frames.items[answer->first_frame + answer->frame_count - 1];
}

static void add_instructions(struct job *job, const struct profile_mapping *file,
			     const struct instructions *decoded)
{
	const char *path = profile_string(job->profile, file->path);
	const struct recorded_mapping recorded = { profile_string(job->profile, file->build_id),
						   file->file_offset, file->limit - file->start };
	struct listing *listing = job->listing;
	AUTO_VEC VEC(uint64_t) offsets = { 0 };
	AUTO(names_free) struct names names = { 0 };

	// Each instruction, and then where it leads.
	VEC_FOREACH(at, &decoded->list) {
		VEC_PUSH(&offsets, at->file_offset);
		VEC_PUSH(&offsets, at->target == NO_TARGET ? at->file_offset : at->target);
	}
	symbolizer_name_recorded(job->symbolizer, path, &recorded, offsets.items, offsets.count,
				 &names);
	for (size_t i = 0; i < decoded->list.count; i++) {
		const struct machine_instruction *at = &decoded->list.items[i];
		const struct source_frame *inner =
			&names.frames.items[names.addresses.items[2 * i].first_frame];

		if (at->starts_function)
			VEC_PUSH(&listing->functions,
				 { keep(listing, outermost(&names, 2 * i)->name),
				   keep(listing, path), .first = listing->instructions.count });
		VEC_LAST(&listing->functions)->count++;
		VEC_PUSH(&listing->instructions,
			 { at->elf_addr, keep(listing, decoded->texts.items[i]),
			   keep(listing,
				at->target == NO_TARGET ? "" : outermost(&names, 2 * i + 1)->name),
			   keep(listing, inner == outermost(&names, 2 * i) ? "" : inner->name),
			   keep(listing, inner->file), .line = inner->line });
	}
}

// A caller's address lies inside its call.
static int compare_to_instruction(const void *key, const void *item)
{
	const struct machine_instruction *instruction = item;
	uint64_t file_offset = *(const uint64_t *)key;

	return file_offset < instruction->file_offset
		       ? -1
		       : file_offset - instruction->file_offset >= instruction->size;
}

static int compare_to_function(const void *key, const void *item)
{
	const struct listed_function *function = item;
	size_t instruction = *(const size_t *)key;

	return instruction < function->first ? -1
					     : instruction - function->first >= function->count;
}

// Returns the name of a function that is asked for and was not decoded, or NULL.
static const char *place_locations(struct job *job, const struct profile_mapping *file,
				   const struct instructions *decoded)
{
	const struct listing *listing = job->listing;
	const char *missing = NULL;
	uint64_t file_offset;

	for (uint32_t location = 0; location < job->profile->locations.count; location++) {
		struct use *use = &job->uses[location];

		if (!is_in_file(job, location, file, &file_offset))
			continue;
		const struct machine_instruction *found =
			decoded->list.count
				? bsearch(&file_offset, decoded->list.items, decoded->list.count,
					  sizeof(*found), compare_to_instruction)
				: NULL;

		missing = !found && use->match ? use->match : missing;
		use->match = NULL;
		if (!found)
			continue;
		size_t index = listing->instructions.count - decoded->list.count +
			       (size_t)(found - decoded->list.items);
		const struct listed_function *function =
			bsearch(&index, listing->functions.items, listing->functions.count,
				sizeof(*function), compare_to_function);

		use->instruction = (uint32_t)index + 1;
		use->function = (uint32_t)(function - listing->functions.items) + 1;
	}
	return missing;
}

static int decode_file(struct job *job, const struct profile_mapping *file,
		       struct instructions *out, struct error *err)
{
	const char *path = profile_string(job->profile, file->path);
	AUTO_VEC VEC(struct code_point) points = { 0 };
	uint64_t file_offset;

	if (!*path || (*path == '[' && strcmp(path, "[vdso]") != 0)) {
		error_say(err, -ENOENT, "its code is in no program or library");
		return error_remedy(err, -ENOENT, "--source shows its lines.");
	}
	if (!file->build_id) {
		error_say(err, -ESTALE,
			  "the profile has no build ID for it, so the file here may be another "
			  "build");
		return error_remedy(err, -ESTALE,
				    "Link it with -Wl,--build-id, and record with sonde.");
	}
	for (uint32_t location = 0; location < job->profile->locations.count; location++) {
		if (is_in_file(job, location, file, &file_offset))
			VEC_PUSH(&points, { file_offset, job->uses[location].match != NULL,
					    job->uses[location].is_leaf });
	}
	return instructions_read(job->worker, path, profile_string(job->profile, file->build_id),
				 points.items, points.count, out, err);
}

static void list_file(struct job *job, struct profile_mapping file)
{
	AUTO(instructions_free) struct instructions decoded = { 0 };
	const char *path = profile_string(job->profile, file.path);
	struct error err = { 0 };
	int ret = decode_file(job, &file, &decoded, &err);

	if (ret)
		decoded.list.count = 0;
	if (decoded.list.count)
		add_instructions(job, &file, &decoded);
	const char *missing = place_locations(job, &file, &decoded);

	if (!missing)
		return;
	if (!ret) {
		error_say(&err, -ENOENT, "no symbol or unwind table says where it begins and ends");
		error_remedy(&err, -ENOENT,
			     "Install its debug file, or give its folder with --debug-dir.");
	}
	error_wrap(&err, ret, "cannot disassemble %s%s%s", missing, *path ? " in " : "", path);
	VEC_PUSH(&job->problems, err);
}

// A stack counts once in a total, however often it has that instruction or function.
static void add_values(const struct job *job)
{
	const struct listing *listing = job->listing;
	AUTO_FREE uint32_t *instructions = mem_alloc(listing->instructions.count, sizeof(uint32_t));
	AUTO_FREE uint32_t *functions = mem_alloc(listing->functions.count, sizeof(uint32_t));

	for (uint32_t sample = 0; sample < profile_sample_count(job->profile); sample++) {
		int64_t value = profile_values(job->profile, sample)[job->value_index];
		size_t depth;
		AUTO_FREE uint32_t *stack = stack_of(job, sample, &depth);

		while (depth--) {
			const struct use *use = &job->uses[stack[depth]];

			if (!use->instruction)
				continue;
			struct listed_instruction *instruction =
				&listing->instructions.items[use->instruction - 1];
			struct listed_function *function =
				&listing->functions.items[use->function - 1];

			instruction->self += depth ? 0 : value;
			function->self += depth ? 0 : value;
			instruction->total +=
				instructions[use->instruction - 1] <= sample ? value : 0;
			function->total += functions[use->function - 1] <= sample ? value : 0;
			instructions[use->instruction - 1] = functions[use->function - 1] =
				sample + 1;
		}
	}
}

int disassembly_make(const struct profile *profile, size_t value_index,
		     const struct patterns *patterns, const struct symbolizer_options *naming,
		     struct listing *out, struct error *err)
{
	AUTO(job_free)
	struct job job = { profile,
			   value_index,
			   mem_alloc(profile->locations.count, sizeof(struct use)),
			   worker_create(&(struct worker_options){ INSTRUCTIONS_ROLE, WORKER_BYTES,
								   naming->debug_dirs,
								   naming->debug_dir_count }),
			   symbolizer_create(naming),
			   .listing = out };

	find_uses(&job, patterns);
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		if (job.uses[location].match)
			list_file(&job, mapping_of(profile, location));
	}
	if (!out->functions.count && !job.problems.count) {
		error_say(err, -ENOENT, "no function with samples matches --disassemble");
		return error_remedy(err, -ENOENT, "The report without --disassemble lists them.");
	}
	if (!out->functions.count)
		*err = job.problems.items[--job.problems.count];
	VEC_FOREACH(problem, &job.problems)
		log_warning("%s. %s", problem->message, problem->remedy);
	add_values(&job);
	return out->functions.count ? 0 : -ENOENT;
}
