// Code that a process makes at run time, named from its perf map.
//
// Such code comes and goes, so an address is looked up as its sample arrives. A frame is the index
// of a location, which is one address with the name that it had then. It holds until the window
// ends.
#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/perf_map/advice.h"
#include "runtime/perf_map/name.h"

// Samples that come one by one share a look at the file.
#define UPDATE_INTERVAL_NS (20 * NS_PER_MS)
// Reading holds up the capture's loop, so all maps together have this long between two drains.
#define READING_NS (50 * NS_PER_MS)
// The same, for a map that there will be no other chance to read.
#define LAST_READING_NS (400 * NS_PER_MS)
#define FINISHING_READING_NS (10 * NS_PER_SEC)
#define LOCATION_BYTES 96
#define NO_NAME UINT32_MAX

struct jit_process {
	uint32_t pid;
	struct map_file file;
	uint64_t updated_ns;
	const struct runtime_module *advice_for_runtime;
	VEC(size_t) unnamed_locations;
};

struct jit_location {
	uint64_t address;
	uint32_t name; // or NO_NAME
	// One of these two is set while it has none: a map may be written only at the exit.
	struct jit_process *waits_on;
	const struct runtime_module *advice;
};

struct jit {
	struct runtime_host *host;
	struct hashmap processes; // by exec id
	size_t map_bytes;
	uint64_t reading_ns; // since the last drain

	VEC(struct jit_location) locations;
	struct hashmap
		latest_locations; // indexes plus one, by a hash of the exec id and the address
	struct pool names;
};

static void *create(struct runtime_host *host)
{
	struct jit *jit = NEW(struct jit);

	jit->host = host;
	return jit;
}

static void known_destroy(struct jit *jit, struct jit_process *known)
{
	jit->map_bytes -= known->file.map.bytes;
	map_file_close(&known->file);
	perf_map_free(&known->file.map);
	VEC_FREE(&known->unnamed_locations);
	free(known);
}

static void end_window(void *context)
{
	struct jit *jit = context;

	HASHMAP_FOREACH(entry, &jit->processes)
		VEC_FREE(&((struct jit_process *)entry->value)->unnamed_locations);
	VEC_FREE(&jit->locations);
	hashmap_free(&jit->latest_locations);
	pool_free(&jit->names);
}

static void destroy(void *context)
{
	struct jit *jit = context;

	end_window(jit);
	HASHMAP_FOREACH(entry, &jit->processes)
		known_destroy(jit, entry->value);
	hashmap_free(&jit->processes);
	free(jit);
}

static bool has_generated_code(const struct process *process)
{
	VEC_FOREACH(mapping, &process->code.space->current) {
		if (mapping_is_generated(*mapping))
			return true;
	}
	return false;
}

static void on_new_code(void *context, const struct process *process)
{
	struct jit *jit = context;
	struct jit_process *known = hashmap_get(&jit->processes, process->exec_id);

	if (!known && !has_generated_code(process))
		return;
	if (!known) {
		known = NEW(struct jit_process);
		known->pid = process->pid;
		map_file_open(&known->file, process);
		hashmap_put(&jit->processes, process->exec_id, known);
	}
	known->advice_for_runtime = jit_advice_for_runtime(process);
}

static uint32_t look_up(struct jit *jit, const struct jit_process *known, uint64_t address)
{
	const char *name =
		known->file.state == MAP_READ ? perf_map_find(&known->file.map, address) : NULL;

	return name ? pool_add_string(&jit->names, name) : NO_NAME;
}

static void update(struct jit *jit, struct jit_process *known, uint64_t allowance_ns)
{
	allowance_ns = jit->host->is_finishing ? FINISHING_READING_NS : allowance_ns;
	// One map leaves some of the time to the others.
	uint64_t share_ns = (allowance_ns - MIN(jit->reading_ns, allowance_ns)) / 2;
	size_t others_bytes = jit->map_bytes - known->file.map.bytes;
	uint64_t read_bytes = known->file.read_bytes;
	uint64_t modified_ns = known->file.identity.modified_ns;
	size_t kept = 0;

	known->updated_ns = monotonic_ns();
	map_file_update(&known->file, known->updated_ns + share_ns,
			jit->host->max_bytes - MIN(others_bytes, jit->host->max_bytes));
	jit->reading_ns += monotonic_ns() - known->updated_ns;
	jit->map_bytes = others_bytes + known->file.map.bytes;
	if (read_bytes == known->file.read_bytes && modified_ns == known->file.identity.modified_ns)
		return;
	VEC_FOREACH(index, &known->unnamed_locations) {
		struct jit_location *location = &jit->locations.items[*index];

		location->name = look_up(jit, known, location->address);
		if (location->name == NO_NAME)
			known->unnamed_locations.items[kept++] = *index;
		else
			location->waits_on = NULL;
	}
	known->unnamed_locations.count = kept;
}

// Gives each location that waits its name, or the reason that it has none.
static void settle(struct jit *jit, struct jit_process *known, uint64_t allowance_ns)
{
	update(jit, known, allowance_ns);
	VEC_FOREACH(index, &known->unnamed_locations) {
		jit->locations.items[*index].waits_on = NULL;
		jit->locations.items[*index].advice =
			jit_advice(&known->file, known->advice_for_runtime);
	}
	known->unnamed_locations.count = 0;
}

// Code without a name is better told by its file and offset than by its address. 0 if it has no
// file on a disk.
static __u64 frame_in_file(const struct process *process, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping = process_code_find(&process->code, address, time_ns);
	const struct mapping_source *source = mapping ? mapping->source : NULL;

	if (!source || !source->file || text_starts_with(source->region.path, "/memfd:") ||
	    source->region.may_change || mapping_file_offset(mapping, address) > MAX_FILE_OFFSET)
		return 0;
	return file_frame(source->file->module_id, mapping_file_offset(mapping, address));
}

static __u64 find_location(struct jit *jit, struct jit_process *known, uint64_t key,
			   struct jit_location wanted)
{
	size_t latest = (uintptr_t)hashmap_get(&jit->latest_locations, key);

	if (!latest || jit->locations.items[latest - 1].name != wanted.name) {
		if (wanted.name == NO_NAME) {
			wanted.waits_on = known;
			VEC_PUSH(&known->unnamed_locations, jit->locations.count);
		}
		VEC_PUSH(&jit->locations, wanted);
		latest = jit->locations.count;
		hashmap_put(&jit->latest_locations, key, (void *)(uintptr_t)latest);
	}
	return runtime_frame(RUNTIME_perf_map, latest - 1);
}

static bool names_generated_code(void *context, const struct process *process)
{
	struct jit *jit = context;
	struct jit_process *known = hashmap_get(&jit->processes, process->exec_id);

	if (known && !known->updated_ns)
		update(jit, known, READING_NS);
	return known && known->file.state != MAP_MISSING;
}

static void rewrite(void *context, const struct process *process, struct sample *sample,
		    __u64 *frames)
{
	struct jit *jit = context;
	uint64_t exec_id = process->exec_id;
	struct jit_process *known = hashmap_get(&jit->processes, exec_id);

	for (size_t i = 0; known && i < sample->user.count; i++) {
		uint64_t address = frame_kind(frames[i]) == FRAME_ANONYMOUS ? frames[i] : 0;

		if (!address || jit->locations.count * LOCATION_BYTES + pool_memory(&jit->names) >
					jit->host->max_bytes)
			continue;
		if (sample->last_ns > known->updated_ns &&
		    monotonic_ns() > known->updated_ns + UPDATE_INTERVAL_NS)
			update(jit, known, READING_NS);
		const struct jit_location wanted = { .address = address,
						     .name = look_up(jit, known, address) };

		__u64 in_file = wanted.name == NO_NAME
					? frame_in_file(process, address, sample->first_ns)
					: 0;

		frames[i] =
			in_file ?: find_location(jit, known, hash_u64(address) ^ exec_id, wanted);
	}
}

static const struct runtime_module *name_frame(void *context, __u64 frame, struct names *names,
					       uint64_t *address)
{
	struct jit *jit = context;

	static const struct runtime_module named = { "[jit]", "the process's perf map", "" };
	const struct jit_location *location = &jit->locations.items[frame & FRAME_VALUE_MASK];

	if (location->waits_on)
		settle(jit, location->waits_on, READING_NS);
	*address = location->address;
	if (location->name == NO_NAME) {
		names_add_unnamed(names, location->advice->path, location->address);
		return location->advice;
	}
	jit_name_add(names, pool_get(&jit->names, location->name));
	return &named;
}

static bool tidy(void *context)
{
	struct jit *jit = context;
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	HASHMAP_FOREACH(entry, &jit->processes) {
		struct jit_process *known = entry->value;
		const struct process *process =
			runtime_find_process(jit->host, known->pid, entry->key);

		if (process && process->ended_ns == NO_DEADLINE) {
			if (error_is_shortage(known->file.folder_fd))
				map_file_open(&known->file, process);
			continue;
		}
		// Samples that wait for rules may be yet to come.
		if (process || known->unnamed_locations.count)
			settle(jit, known, LAST_READING_NS);
		map_file_close(&known->file);
		if (!process)
			VEC_PUSH(&gone, entry->key);
	}
	VEC_FOREACH(exec_id, &gone)
		known_destroy(jit, hashmap_remove(&jit->processes, *exec_id));
	jit->reading_ns = 0;
	return jit->map_bytes != 0;
}

const struct runtime_ops perf_map_runtime = {
	.create = create,
	.destroy = destroy,
	.on_new_code = on_new_code,
	.rewrite = rewrite,
	.name_frame = name_frame,
	.tidy = tidy,
	.names_generated_code = names_generated_code,
	.end_window = end_window,
};
