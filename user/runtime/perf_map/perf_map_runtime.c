// Code that a process makes at run time, named from its jitdump file or its perf map.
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
#include "runtime/perf_map/dump_file.h"
#include "runtime/perf_map/name.h"

// Samples that come one by one share a look at the file.
#define UPDATE_INTERVAL_NS (20 * NS_PER_MS)
// Reading holds up the capture's loop, so all maps together have this long between two drains.
#define READING_NS (50 * NS_PER_MS)
// The same, for a map that there will be no other chance to read.
#define LAST_READING_NS (400 * NS_PER_MS)
#define FINISHING_READING_NS (10 * NS_PER_SEC)
#define LOCATION_BYTES 120
#define WORKER_BYTES (64 * MIB)
#define NO_NAME UINT32_MAX

struct jit_process {
	uint32_t pid;
	struct map_file file;
	struct dump_file dump;
	uint64_t updated_ns;
	const struct runtime_module *advice_for_runtime;
	VEC(size_t) unnamed_locations;
};

// Its strings are in the pool of names.
struct jit_name {
	uint32_t raw; // or NO_NAME
	// The rest comes only from a jitdump file, and is otherwise 0.
	uint32_t is_dumped;
	uint32_t readable;
	uint32_t file;
	uint32_t line;
};

struct jit_location {
	uint64_t address;
	uint64_t time_ns; // of its first sample
	struct jit_name name;
	// One of these two is set while it has none: a map may be written only at the exit.
	struct jit_process *waits_on;
	const struct runtime_module *advice;
};

struct jit {
	struct runtime_host *host;
	struct hashmap processes; // by exec id
	struct worker *worker;	  // for jitdump files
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
	jit->worker = worker_create(
		&(struct worker_options){ .role = JITDUMP_ROLE, .memory_limit = WORKER_BYTES });
	return jit;
}

static size_t bytes_of(const struct jit_process *known)
{
	return known->file.map.bytes + known->dump.history.bytes;
}

static void close_files(struct jit_process *known)
{
	map_file_close(&known->file);
	dump_file_close(&known->dump);
}

static void known_destroy(struct jit *jit, struct jit_process *known)
{
	jit->map_bytes -= bytes_of(known);
	close_files(known);
	perf_map_free(&known->file.map);
	code_history_free(&known->dump.history);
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
	worker_destroy(jit->worker);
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
	struct mapping_source *dump = known->dump.state == MAP_MISSING
					      ? dump_file_find(process, known->file.own_pid)
					      : NULL;

	if (dump && !dump->file)
		processes_open_source(jit->host->processes, (struct process *)process,
				      process->files.live_tid, dump);
	if (dump && dump->file && !dump->file->error)
		dump_file_open(&known->dump, dump->file, process->pid);
}

static struct jit_name look_up(struct jit *jit, const struct jit_process *known, uint64_t address,
			       uint64_t time_ns)
{
	struct source_frame frame;

	// The perf map would name some samples of a function that the jitdump file names otherwise.
	if (known->dump.state == MAP_BEHIND)
		return (struct jit_name){ .raw = NO_NAME };
	if (code_history_find(&known->dump.history, address, time_ns, &frame))
		return (struct jit_name){ pool_add_string(&jit->names, frame.system_name), true,
					  pool_add_string(&jit->names, frame.name),
					  pool_add_string(&jit->names, frame.file), frame.line };
	const char *name =
		known->file.state == MAP_READ ? perf_map_find(&known->file.map, address) : NULL;

	return (struct jit_name){ .raw = name ? pool_add_string(&jit->names, name) : NO_NAME };
}

// A change of this may give names to locations that wait.
static uint64_t progress_of(const struct jit_process *known)
{
	const uint64_t parts[] = { known->file.read_bytes, known->file.identity.modified_ns,
				   known->dump.next_record, known->dump.state };

	return hash_bytes(parts, sizeof(parts));
}

static void update(struct jit *jit, struct jit_process *known, uint64_t allowance_ns)
{
	allowance_ns = jit->host->is_finishing ? FINISHING_READING_NS : allowance_ns;
	// One process leaves some of the time to the others.
	uint64_t share_ns = (allowance_ns - MIN(jit->reading_ns, allowance_ns)) / 2;
	size_t others_bytes = jit->map_bytes - bytes_of(known);
	size_t room = jit->host->max_bytes - MIN(others_bytes, jit->host->max_bytes);
	uint64_t progress = progress_of(known);
	size_t kept = 0;

	known->updated_ns = monotonic_ns();
	dump_file_update(&known->dump, jit->worker, known->updated_ns + share_ns,
			 room - MIN(known->file.map.bytes, room));
	map_file_update(&known->file, known->updated_ns + share_ns,
			room - MIN(known->dump.history.bytes, room));
	jit->reading_ns += monotonic_ns() - known->updated_ns;
	jit->map_bytes = others_bytes + bytes_of(known);
	if (progress == progress_of(known))
		return;
	VEC_FOREACH(index, &known->unnamed_locations) {
		struct jit_location *location = &jit->locations.items[*index];

		location->name = look_up(jit, known, location->address, location->time_ns);
		if (location->name.raw == NO_NAME)
			known->unnamed_locations.items[kept++] = *index;
		else
			location->waits_on = NULL;
	}
	known->unnamed_locations.count = kept;
}

// A jitdump file has times, so a sample is judged by all that was written before it.
static void update_for(struct jit *jit, struct jit_process *known, const struct sample *sample)
{
	if (sample->last_ns > known->updated_ns &&
	    (known->dump.state == MAP_READ ||
	     monotonic_ns() > known->updated_ns + UPDATE_INTERVAL_NS))
		update(jit, known, READING_NS);
}

// Gives each location that waits its name, or the reason that it has none.
static void settle(struct jit *jit, struct jit_process *known, uint64_t allowance_ns)
{
	update(jit, known, allowance_ns);
	VEC_FOREACH(index, &known->unnamed_locations) {
		jit->locations.items[*index].waits_on = NULL;
		jit->locations.items[*index].advice =
			jit_advice(&known->file, &known->dump, known->advice_for_runtime);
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

	if (!latest || memcmp(&jit->locations.items[latest - 1].name, &wanted.name,
			      sizeof(wanted.name)) != 0) {
		if (wanted.name.raw == NO_NAME) {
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
	return known && (known->file.state != MAP_MISSING || known->dump.state != MAP_MISSING);
}

static uint64_t next_change_ns(void *context, const struct process *process,
			       const struct sample *sample)
{
	struct jit *jit = context;
	struct jit_process *known = hashmap_get(&jit->processes, process->exec_id);
	uint64_t first_ns = NO_DEADLINE;

	if (!known || known->dump.state == MAP_MISSING)
		return NO_DEADLINE;
	update_for(jit, known, sample);
	for (size_t i = 0; i < sample->user.count; i++) {
		uint64_t change_ns =
			frame_kind(sample->user.items[i]) == FRAME_ANONYMOUS
				? code_history_next_change(&known->dump.history,
							   sample->user.items[i], sample->first_ns)
				: NO_DEADLINE;

		first_ns = MIN(first_ns, change_ns);
	}
	return first_ns;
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
		update_for(jit, known, sample);
		const struct jit_location wanted = { .address = address,
						     .time_ns = sample->first_ns,
						     .name = look_up(jit, known, address,
								     sample->first_ns) };

		__u64 in_file = wanted.name.raw == NO_NAME && known->dump.state != MAP_BEHIND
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
	static const struct runtime_module dumped = { "[jit]", "the process's jitdump file", "" };
	const struct jit_location *location = &jit->locations.items[frame & FRAME_VALUE_MASK];

	if (location->waits_on)
		settle(jit, location->waits_on, READING_NS);
	*address = location->address;
	if (location->name.raw == NO_NAME) {
		names_add_unnamed(names, location->advice->path, location->address);
		return location->advice;
	}
	const struct jit_name *name = &location->name;

	jit_name_add(names, pool_get(&jit->names, name->raw));
	if (!name->is_dumped)
		return &named;
	struct source_frame *added = VEC_LAST(&names->frames);

	if (name->readable != name->raw)
		added->name = names_keep(names, pool_get(&jit->names, name->readable));
	if (name->line) {
		added->file = names_keep(names, pool_get(&jit->names, name->file));
		added->line = name->line;
	}
	return &dumped;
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
		close_files(known);
		if (!process)
			VEC_PUSH(&gone, entry->key);
	}
	VEC_FOREACH(exec_id, &gone)
		known_destroy(jit, hashmap_remove(&jit->processes, *exec_id));
	jit->reading_ns = 0;
	return jit->map_bytes != 0;
}

static struct worker_usage usage(void *jit)
{
	return worker_usage(((struct jit *)jit)->worker);
}

const struct runtime_ops perf_map_runtime = {
	.create = create,
	.destroy = destroy,
	.on_new_code = on_new_code,
	.rewrite = rewrite,
	.name_frame = name_frame,
	.tidy = tidy,
	.names_generated_code = names_generated_code,
	.next_change_ns = next_change_ns,
	.end_window = end_window,
	.usage = usage,
	.worker_main = jitdump_worker_main,
};
