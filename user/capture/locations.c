#include "capture/locations.h"

#include "base/list.h"
#include "base/numbers.h"
#include "capture/apply_names.h"
#include "capture/module_binary.h"

// Where a part of a file is said to lie if its own address was not kept.
#define STAND_IN_START (1ULL << 48)
// In place of a module's id. Code in no file goes by the address of its description.
#define KERNEL_KEY UINT64_MAX

struct module {
	uint64_t key;
	VEC(uint32_t) mappings;
	VEC(uint32_t) unnamed; // locations that are in no batch yet
	VEC(uint32_t) named;   // locations whose names hold while the file stays as it is
	// The last window with a frame in it, and the last that looked whether its file has
	// changed.
	uint64_t used_in;
	uint64_t checked_in;
};

struct location_batch {
	struct name_batch batch;
	struct list_link link;
	uint64_t window;	 // that asked
	struct locations *owner; // null once the batch is cancelled
	struct module *module;
	uint32_t *locations; // one for each address
};

struct known_location {
	struct location_note note;
	struct module *module; // null unless the namer names it
};

struct locations {
	struct profile *profile;
	struct files *files;
	struct namer *namer;
	struct runtimes *runtimes;
	VEC(__u64) runtime_frames; // that have no names yet
	struct hashmap by_frame;   // to the location plus one
	struct hashmap modules;
	VEC(struct known_location) known; // for each location of the profile
	struct list awaited;		  // batches, the oldest first
	VEC(uint32_t) expiring;		  // locations whose names hold only for the open window
	uint64_t window;		  // the number of the open one, from 1
};

struct locations *locations_create(struct profile *profile, struct files *files,
				   struct namer *namer, struct runtimes *runtimes)
{
	struct locations *locations = NEW(struct locations);

	*locations = (struct locations){ profile, files, namer, .runtimes = runtimes, .window = 1 };
	while (locations->known.count < profile->locations.count)
		VEC_PUSH(&locations->known, { .note.module_mapping = NO_MAPPING });
	return locations;
}

static struct location_batch *batch_of(struct list_link *link)
{
	return LIST_ITEM(link, struct location_batch, link);
}

static void cancel(struct locations *locations, struct location_batch *batch)
{
	list_remove(&locations->awaited, &batch->link);
	batch->owner = NULL;
	batch->batch.is_unwanted = true;
}

void locations_destroy(struct locations *locations)
{
	while (locations->awaited.first)
		cancel(locations, batch_of(locations->awaited.first));
	HASHMAP_FOREACH(entry, &locations->modules) {
		AUTO_FREE struct module *module = entry->value;

		VEC_FREE(&module->mappings);
		VEC_FREE(&module->unnamed);
		VEC_FREE(&module->named);
	}
	hashmap_free(&locations->modules);
	hashmap_free(&locations->by_frame);
	VEC_FREE(&locations->runtime_frames);
	VEC_FREE(&locations->known);
	VEC_FREE(&locations->expiring);
	free(locations);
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
		module->key = key;
		hashmap_put(&locations->modules, key, module);
	}
	return module;
}

// `names` answers for the locations at `indexes`, which are all of that module.
static void put_names(struct locations *locations, const struct module *module,
		      const uint32_t *indexes, const struct names *names)
{
	struct profile *profile = locations->profile;
	uint32_t origin = profile_add_string(profile, names->origin);
	uint32_t remedy = profile_add_string(profile, names->remedy);

	apply_names(profile, indexes, names);
	for (size_t i = 0; i < names->addresses.count; i++) {
		struct location_note *note = &locations->known.items[indexes[i]].note;
		// The kernel is one module here, and in a summary one for each of its mappings.
		uint32_t mapping = module->mappings.count
					   ? module->mappings.items[0]
					   : profile->locations.items[indexes[i]].mapping;

		*note = (struct location_note){ note->frame, mapping, origin, remedy,
						names->addresses.items[i].named };
	}
}

// `names` has the one address.
static void name_fileless(struct locations *locations, uint32_t location, uint64_t address,
			  const struct runtime_module *described, struct names *names)
{
	struct module *module = find_module(locations, (uintptr_t)described);
	struct profile *profile = locations->profile;

	if (!module->mappings.count)
		add_mapping(profile, module, described->path,
			    (struct file_range){ 0, FRAME_VALUE_MASK + 1, 0 });
	profile->locations.items[location].mapping = module->mappings.items[0];
	profile->locations.items[location].address = address;
	names->origin = described->origin;
	names->remedy = described->remedy;
	put_names(locations, module, &location, names);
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

// The next sample with that location's frame makes a new location, which is named anew.
static void expire(struct locations *locations, uint32_t location)
{
	hashmap_remove(&locations->by_frame, locations_note(locations, location)->frame);
}

static void name_runtime_frames(struct locations *locations, bool ends_window)
{
	AUTO(names_free) struct names names = { 0 };
	size_t kept = 0;

	VEC_FOREACH(frame, &locations->runtime_frames) {
		bool is_final = runtimes_has_final_name(locations->runtimes, *frame);
		uint64_t address = 0;

		if (!is_final && !ends_window) {
			locations->runtime_frames.items[kept++] = *frame;
			continue;
		}
		const struct runtime_module *module =
			runtimes_name_frame(locations->runtimes, *frame, &names, &address);

		name_fileless(locations, locations_find(locations, *frame), address, module,
			      &names);
		names.addresses.count = names.frames.count = 0;
		if (!is_final)
			hashmap_remove(&locations->by_frame, *frame);
	}
	locations->runtime_frames.count = kept;
}

void locations_name_runtime_frames(struct locations *locations)
{
	name_runtime_frames(locations, false);
}

static uint32_t add_marker(struct locations *locations, __u64 frame)
{
	uint32_t location = profile_add_marker(locations->profile,
					       (const char *)(uintptr_t)(frame & FRAME_VALUE_MASK));

	VEC_PUSH(&locations->known, { .note = { frame, .module_mapping = NO_MAPPING } });
	hashmap_put(&locations->by_frame, frame, (void *)((uintptr_t)location + 1));
	return location;
}

static uint32_t add_location(struct locations *locations, __u64 frame)
{
	struct profile *profile = locations->profile;
	struct module *module = NULL;
	uint32_t mapping = NO_MAPPING;
	uint64_t address = frame;

	if (frame_kind(frame) == FRAME_MARKER)
		return add_marker(locations, frame);
	if (frame_kind(frame) == FRAME_KERNEL) {
		module = find_module(locations, KERNEL_KEY);
	} else if (frame_kind(frame) == FRAME_FILE) {
		module = find_module(locations, frame_module_id(frame));
		mapping = file_mapping(locations, module, frame);
		address = frame_file_offset(frame) + profile->mappings.items[mapping].start -
			  profile->mappings.items[mapping].file_offset;
	}
	uint32_t location = profile_add_location(profile, mapping, address);

	VEC_PUSH(&locations->known, { .note.frame = frame, .module = module });
	hashmap_put(&locations->by_frame, frame, (void *)((uintptr_t)location + 1));
	if (module)
		VEC_PUSH(&module->unnamed, location);
	else if (frame_runtime(frame) < RUNTIME_COUNT)
		VEC_PUSH(&locations->runtime_frames, frame);
	else
		name_bare(locations, location, frame);
	return location;
}

uint32_t locations_find(struct locations *locations, __u64 frame)
{
	uintptr_t known = (uintptr_t)hashmap_get(&locations->by_frame, frame);
	uint32_t location = known ? (uint32_t)(known - 1) : add_location(locations, frame);

	if (locations->known.items[location].module)
		locations->known.items[location].module->used_in = locations->window;
	return location;
}

bool locations_have(const struct locations *locations, __u64 frame)
{
	return hashmap_get(&locations->by_frame, frame) != NULL;
}

const struct location_note *locations_note(const struct locations *locations, uint32_t location)
{
	return &locations->known.items[location].note;
}

uint32_t locations_mapping_of(const struct locations *locations, uint32_t module_id)
{
	const struct module *module = hashmap_get(&locations->modules, module_id);

	return module ? module->mappings.items[0] : NO_MAPPING;
}

// Kernel modules and BPF programs come and go, and other code takes their addresses.
static bool is_final(const struct name_batch *batch, const struct names *names, size_t index)
{
	const struct address_names *address = &names->addresses.items[index];

	if (!batch->is_kernel)
		return names->is_final;
	return address->named &&
	       !strcmp(names->kernel_modules.items[address->kernel_module].name, KERNEL_MAPPING);
}

static void take_names(struct name_batch *base, const struct names *names)
{
	AUTO_FREE struct location_batch *batch = (struct location_batch *)base;
	AUTO_FREE uint32_t *indexes = batch->locations;
	struct locations *locations = batch->owner;

	VEC_FREE(&base->addresses);
	if (!locations)
		return;
	list_remove(&locations->awaited, &batch->link);
	put_names(locations, batch->module, indexes, names);
	for (size_t i = 0; i < names->addresses.count; i++) {
		if (is_final(base, names, i))
			VEC_PUSH(&batch->module->named, indexes[i]);
		else if (batch->window == locations->window)
			VEC_PUSH(&locations->expiring, indexes[i]);
		else
			expire(locations, indexes[i]);
	}
}

static void name_module(struct locations *locations, struct module *module)
{
	if (!module || module->used_in != locations->window)
		return;
	bool is_kernel = module->key == KERNEL_KEY;
	const struct mapped_file *file =
		is_kernel ? NULL : files_find(locations->files, (uint32_t)module->key);

	// If the file was overwritten, the names that it gave in earlier windows no longer hold.
	if (module->checked_in != locations->window && file && !mapped_file_is_held_intact(file)) {
		VEC_APPEND(&module->unnamed, module->named.items, module->named.count);
		module->named.count = 0;
	}
	module->checked_in = locations->window;
	if (!module->unnamed.count)
		return;
	struct location_batch *batch = NEW(struct location_batch);

	*batch = (struct location_batch){ .batch = { is_kernel, (uint32_t)module->key,
						     .done = take_names },
					  .window = locations->window,
					  .owner = locations,
					  .module = module };
	VEC_FOREACH(location, &module->unnamed) {
		__u64 frame = locations_note(locations, *location)->frame;

		VEC_PUSH(&batch->batch.addresses, is_kernel ? frame : frame_file_offset(frame));
	}
	batch->locations = TAKE(module->unnamed.items);
	VEC_FREE(&module->unnamed);
	list_append(&locations->awaited, &batch->link);
	namer_submit(locations->namer, &batch->batch);
}

void locations_name_module(struct locations *locations, uint32_t module_id)
{
	name_module(locations, hashmap_get(&locations->modules, module_id));
}

void locations_name_all(struct locations *locations)
{
	HASHMAP_FOREACH(entry, &locations->modules)
		name_module(locations, entry->value);
}

uint64_t locations_end_window(struct locations *locations)
{
	name_runtime_frames(locations, true);
	runtimes_end_window(locations->runtimes);
	locations_name_all(locations);
	VEC_FOREACH(location, &locations->expiring)
		expire(locations, *location);
	locations->expiring.count = 0;
	return locations->window++;
}

bool locations_have_pending(const struct locations *locations, uint64_t window)
{
	return locations->awaited.first && batch_of(locations->awaited.first)->window <= window;
}

void locations_stop_waiting(struct locations *locations, uint64_t window)
{
	const struct profile *profile = locations->profile;

	for (struct location_batch *batch = batch_of(locations->awaited.first), *next;
	     batch && batch->window <= window; batch = next) {
		const struct module *module = batch->module;
		uint32_t path = module->mappings.count
					? profile->mappings.items[module->mappings.items[0]].path
					: 0;
		AUTO(names_free)
		struct names names = { .origin = "naming had fallen behind", .remedy = "" };

		next = batch_of(batch->link.next);
		name_batch_complete(&batch->batch, profile_string(profile, path), &names);
		put_names(locations, module, batch->locations, &names);
		if (module->used_in > window)
			continue;
		for (size_t i = 0; i < batch->batch.addresses.count; i++)
			expire(locations, batch->locations[i]);
		cancel(locations, batch);
	}
}
