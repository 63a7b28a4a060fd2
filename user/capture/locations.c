#include "capture/locations.h"

#include "base/hashmap.h"
#include "base/list.h"
#include "base/numbers.h"
#include "capture/apply_names.h"
#include "capture/module_binary.h"

// Where a part of a file is said to lie if its own address was not kept.
#define STAND_IN_START (1ULL << 48)
// What a location takes in all the tables, with its share of the names that are to come.
#define LOCATION_BYTES 256
// In place of a module's id. Code in no file goes by the address of its description.
#define KERNEL_KEY UINT64_MAX

struct unnamed_batch {
	struct name_batch batch;
	struct list_link link;
	struct locations *owner; // null once it has stopped waiting
	struct module *module;
	VEC(uint32_t) locations;
};

struct module {
	uint32_t origin;
	uint32_t remedy;
	VEC(uint32_t) mappings;
	struct unnamed_batch *unnamed; // not yet submitted
};

struct location_note {
	const struct module *module; // null for a marker
	bool is_named;
};

struct locations {
	struct profile *profile;
	struct files *files;
	struct namer *namer;
	struct runtime_set *runtimes;
	VEC(__u64) runtime_frames; // that have no names yet
	struct hashmap by_frame;   // to the location plus one
	struct hashmap modules;
	VEC(struct location_note) notes; // for each location, up to the last that is ours
	struct list waiting;		 // batches
};

struct locations *locations_create(struct profile *profile, struct files *files,
				   struct namer *namer, struct runtime_set *runtimes)
{
	struct locations *locations = NEW(struct locations);

	*locations = (struct locations){
		.profile = profile, .files = files, .namer = namer, .runtimes = runtimes
	};
	return locations;
}

static void batch_destroy(struct unnamed_batch *unnamed)
{
	if (!unnamed)
		return;
	VEC_FREE(&unnamed->batch.addresses);
	VEC_FREE(&unnamed->locations);
	free(unnamed);
}

void locations_destroy(struct locations *locations)
{
	if (!locations)
		return;
	HASHMAP_FOREACH(entry, &locations->modules) {
		struct module *module = entry->value;

		batch_destroy(module->unnamed);
		VEC_FREE(&module->mappings);
		free(module);
	}
	hashmap_free(&locations->modules);
	hashmap_free(&locations->by_frame);
	VEC_FREE(&locations->runtime_frames);
	VEC_FREE(&locations->notes);
	free(locations);
}

static void apply_batch(struct locations *locations, struct unnamed_batch *unnamed,
			const struct names *names)
{
	struct module *module = unnamed->module;

	apply_names(locations->profile, unnamed->locations.items, names);
	for (size_t i = 0; i < names->addresses.count; i++)
		locations->notes.items[unnamed->locations.items[i]].is_named =
			names->addresses.items[i].named;
	module->origin = profile_add_string(locations->profile, names->origin);
	module->remedy = profile_add_string(locations->profile, names->remedy);
	list_remove(&locations->waiting, &unnamed->link);
	unnamed->owner = NULL;
}

static void take_names(struct name_batch *batch, const struct names *names)
{
	struct unnamed_batch *unnamed = (struct unnamed_batch *)batch;

	if (unnamed->owner)
		apply_batch(unnamed->owner, unnamed, names);
	batch_destroy(unnamed);
}

static void give_up_on(struct locations *locations, struct unnamed_batch *unnamed)
{
	const struct profile *profile = locations->profile;
	const struct module *module = unnamed->module;
	uint32_t path = module->mappings.count
				? profile->mappings.items[module->mappings.items[0]].path
				: 0;
	AUTO(names_free)
	struct names names = { .origin = "naming had fallen behind", .remedy = "" };

	name_batch_complete(&unnamed->batch, profile_string(profile, path), &names);
	unnamed->batch.is_unwanted = true;
	apply_batch(locations, unnamed, &names);
}

void locations_stop_waiting(struct locations *locations)
{
	while (locations->waiting.first)
		give_up_on(locations,
			   LIST_ITEM(locations->waiting.first, struct unnamed_batch, link));
}

static uint32_t add_mapping(struct profile *profile, struct module *module, const char *path,
			    struct file_range range)
{
	const struct profile_mapping mapping = {
		.start = range.start,
		.limit = range.end,
		.file_offset = range.file_offset,
		.path = profile_add_string(profile, path),
	};

	VEC_PUSH(&module->mappings, profile_add_mapping(profile, &mapping));
	return *VEC_LAST(&module->mappings);
}

static uint32_t file_mapping(struct locations *locations, struct module *module, __u64 frame)
{
	struct file_range found = { STAND_IN_START, STAND_IN_START + MAX_FILE_OFFSET + 1, 0 };
	uint64_t offset = frame_file_offset(frame);

	VEC_FOREACH(index, &module->mappings) {
		const struct profile_mapping *mapping = &locations->profile->mappings.items[*index];

		if (offset - mapping->file_offset < mapping->limit - mapping->start)
			return *index;
	}
	const struct mapped_file *file = files_find(locations->files, frame_module_id(frame));

	for (size_t i = file ? file->ranges.count : 0; i--;) {
		const struct file_range *range = &file->ranges.items[i];

		if (offset - range->file_offset < range->end - range->start)
			found = *range;
	}
	return add_mapping(locations->profile, module, file ? file->path : UNKNOWN_MODULE, found);
}

static struct module *find_module(struct locations *locations, uint64_t key)
{
	struct module *module = hashmap_get(&locations->modules, key);

	if (!module) {
		module = NEW(struct module);
		hashmap_put(&locations->modules, key, module);
	}
	return module;
}

// `names` has the one address.
static void name_fileless(struct locations *locations, uint32_t location, uint64_t address,
			  const struct runtime_module *described, const struct names *names)
{
	struct module *module = find_module(locations, (uintptr_t)described);
	struct profile *profile = locations->profile;

	if (!module->mappings.count) {
		add_mapping(profile, module, described->path,
			    (struct file_range){ 0, FRAME_VALUE_MASK + 1, 0 });
		module->origin = profile_add_string(profile, described->origin);
		module->remedy = profile_add_string(profile, described->remedy);
	}
	profile->locations.items[location].mapping = module->mappings.items[0];
	profile->locations.items[location].address = address;
	apply_names(profile, &location, names);
	locations->notes.items[location] =
		(struct location_note){ module, names->addresses.items[0].named };
}

// For an address that nothing can name.
static void name_bare(struct locations *locations, uint32_t location, __u64 frame)
{
	static const struct runtime_module anonymous = {
		ANONYMOUS_MODULE, "the code was made at run time, and is in no file", ""
	};
	static const struct runtime_module unknown = {
		UNKNOWN_MODULE, "what the process had mapped there is not known", ""
	};
	const struct runtime_module *module =
		frame_kind(frame) == FRAME_ANONYMOUS ? &anonymous : &unknown;
	AUTO(names_free) struct names names = { 0 };

	names_add_unnamed(&names, module->path, frame & FRAME_VALUE_MASK);
	name_fileless(locations, location, frame & FRAME_VALUE_MASK, module, &names);
}

void locations_name_runtime_frames(struct locations *locations, bool is_last)
{
	AUTO(names_free) struct names names = { 0 };
	size_t kept = 0;

	VEC_FOREACH(frame, &locations->runtime_frames) {
		if (!is_last && !runtime_set_can_name(locations->runtimes, *frame)) {
			locations->runtime_frames.items[kept++] = *frame;
			continue;
		}
		uint64_t address = 0;
		const struct runtime_module *module =
			runtime_set_name(locations->runtimes, *frame, &names, &address);

		name_fileless(locations, locations_find(locations, *frame), address, module,
			      &names);
		names.addresses.count = names.frames.count = 0;
	}
	locations->runtime_frames.count = kept;
}

static uint32_t add_for_naming(struct locations *locations, struct module *module, __u64 frame)
{
	bool is_kernel = frame_kind(frame) == FRAME_KERNEL;
	uint32_t index = is_kernel ? NO_MAPPING : file_mapping(locations, module, frame);
	uint64_t wanted = is_kernel ? frame : frame_file_offset(frame);
	uint64_t address = wanted;

	if (!is_kernel) {
		const struct profile_mapping *mapping = &locations->profile->mappings.items[index];

		address += mapping->start - mapping->file_offset;
	}
	if (!module->unnamed) {
		module->unnamed = NEW(struct unnamed_batch);
		*module->unnamed = (struct unnamed_batch){
			.batch = { is_kernel, frame_module_id(frame), .done = take_names },
			.owner = locations,
			.module = module,
		};
	}
	VEC_PUSH(&module->unnamed->batch.addresses, wanted);
	VEC_PUSH(&module->unnamed->locations,
		 profile_add_location(locations->profile, index, address));
	return *VEC_LAST(&module->unnamed->locations);
}

uint32_t locations_find(struct locations *locations, __u64 frame)
{
	uintptr_t known = (uintptr_t)hashmap_get(&locations->by_frame, frame);

	if (known)
		return (uint32_t)(known - 1);
	enum frame_kind kind = frame_kind(frame);
	struct module *module = NULL;

	if (kind == FRAME_FILE || kind == FRAME_KERNEL)
		module = find_module(locations,
				     kind == FRAME_FILE ? frame_module_id(frame) : KERNEL_KEY);
	uint32_t location = module ? add_for_naming(locations, module, frame)
				   : profile_add_location(locations->profile, NO_MAPPING, 0);

	while (locations->notes.count <= location)
		VEC_PUSH(&locations->notes, { 0 });
	locations->notes.items[location].module = module;
	hashmap_put(&locations->by_frame, frame, (void *)((uintptr_t)location + 1));
	if (runtime_set_owns(frame))
		VEC_PUSH(&locations->runtime_frames, frame);
	else if (!module)
		name_bare(locations, location, frame);
	return location;
}

bool locations_have(const struct locations *locations, __u64 frame)
{
	return hashmap_get(&locations->by_frame, frame) != NULL;
}

size_t locations_memory(const struct locations *locations)
{
	return locations->notes.count * LOCATION_BYTES;
}

uint32_t locations_mapping_of(const struct locations *locations, uint32_t module_id)
{
	const struct module *module = hashmap_get(&locations->modules, module_id);

	return module ? module->mappings.items[0] : NO_MAPPING;
}

static void submit(struct locations *locations, struct module *module)
{
	if (module && module->unnamed) {
		list_append(&locations->waiting, &module->unnamed->link);
		namer_submit(locations->namer, &TAKE(module->unnamed)->batch);
	}
}

void locations_name_module(struct locations *locations, uint32_t module_id)
{
	submit(locations, hashmap_get(&locations->modules, module_id));
}

void locations_name_all(struct locations *locations)
{
	HASHMAP_FOREACH(entry, &locations->modules)
		submit(locations, entry->value);
}

bool locations_are_waiting(const struct locations *locations)
{
	return locations->waiting.first != NULL;
}

// The kernel is one module here, and in the summary one for each of its mappings.
struct module_tally {
	struct module_summary summary;
	uint32_t last_sample; // that counted, plus one
	uint32_t last_unnamed_sample;
};

static void tally_sample(const struct locations *locations, uint32_t sample,
			 struct module_tally *tallies, struct capture_result *result)
{
	const struct profile *profile = locations->profile;
	uint64_t count = (uint64_t)profile_values(profile, sample)[0];
	size_t depth;
	const uint32_t *stack =
		profile_stack(profile, profile_sample(profile, sample)->stack, &depth);

	for (; depth; depth--, stack++) {
		if (*stack >= locations->notes.count || !locations->notes.items[*stack].module)
			continue;
		const struct location_note *note = &locations->notes.items[*stack];
		const struct module *module = note->module;
		uint32_t index = module->mappings.count ? module->mappings.items[0]
							: profile->locations.items[*stack].mapping;
		const struct profile_mapping *mapping = &profile->mappings.items[index];
		struct module_tally *tally = &tallies[index];

		result->frames += count;
		result->frames_named += note->is_named ? count : 0;
		if (!tally->last_sample)
			tally->summary = (struct module_summary){ .path = mapping->path,
								  .build_id = mapping->build_id,
								  .origin = module->origin,
								  .remedy = module->remedy };
		if (tally->last_sample <= sample)
			tally->summary.samples += count;
		tally->last_sample = sample + 1;
		if (!note->is_named && tally->last_unnamed_sample <= sample) {
			tally->summary.unnamed_samples += count;
			tally->summary.unnamed_ns += (uint64_t)profile_values(profile, sample)[1];
			tally->last_unnamed_sample = sample + 1;
		}
	}
}

static int compare_summaries(const void *a, const void *b)
{
	const struct module_summary *left = a;
	const struct module_summary *right = b;

	return COMPARE(right->samples, left->samples) ?: COMPARE(left->path, right->path);
}

void locations_summarize(const struct locations *locations, struct capture_result *result)
{
	const struct profile *profile = locations->profile;
	AUTO_FREE struct module_tally *tallies =
		mem_alloc(profile->mappings.count, sizeof(*tallies));

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++)
		tally_sample(locations, sample, tallies, result);
	for (size_t i = 0; i < profile->mappings.count; i++) {
		if (tallies[i].summary.samples)
			VEC_PUSH(&result->modules, tallies[i].summary);
	}
	VEC_SORT(&result->modules, compare_summaries);
}
