#include "capture/process_table.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "capture/code_finder.h"

// Past this a process's files are opened only as samples need them.
#define MAX_MAPPINGS_OPENED_AT_ONCE 512
#define MAX_MAPPINGS_SERVED_AT_ONCE 256
// This is some hundred times what a pass over the mappings takes.
#define PAUSE_PER_MAPPING_NS 10000
#define OPENING_BUDGET_NS (50 * NS_PER_MS)

__u64 mapping_frame(const struct mapping *mapping, uint64_t process_addr)
{
	if (!mapping_has_binary(mapping))
		return frame_kind(process_addr) == FRAME_ANONYMOUS ? process_addr : 0;
	if (!mapping->source->file)
		return 0;
	uint64_t last_offset = mapping_file_offset(mapping, mapping->end - 1);
	uint64_t offset = mapping_file_offset(mapping, process_addr);

	if (last_offset > MAX_FILE_OFFSET || offset > last_offset)
		return 0;
	return file_frame(mapping->source->file->module_id, offset);
}

static bool has_few_mappings(const struct process *process)
{
	return !process->code.is_sparse &&
	       process->code.space->current.count <= MAX_MAPPINGS_OPENED_AT_ONCE;
}

bool process_table_is_due(struct process *process, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	size_t count = process->code.space->current.count;
	// The kernel misses some changes, such as code that is mapped writable.
	bool is_stale = sample->generation && sample->generation != process->code.space->version;

	if (!record || !(is_stale || (sample->flags & SAMPLE_WANTS_TABLE)))
		return false;
	process->code.may_have_unmapped |= record->exec_vm < process->table.code_pages;
	process->table.code_pages = record->exec_vm;
	if (record->header.time_ns < process->table.due_ns)
		return false;
	if (count > MAX_MAPPINGS_SERVED_AT_ONCE)
		process->table.due_ns = record->header.time_ns + count * PAUSE_PER_MAPPING_NS;
	return true;
}

void process_table_open_files(struct processes *processes, struct process *process, uint32_t tid,
			      bool is_unhurried)
{
	if (!has_few_mappings(process))
		return;
	uint64_t deadline_ns = monotonic_ns() + (is_unhurried ? NS_PER_SEC : OPENING_BUDGET_NS);

	VEC_FOREACH(mapping, &process->code.space->current) {
		if (monotonic_ns() < deadline_ns)
			processes_open_file(processes, process, tid, *mapping, true);
	}
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct table_mapping *)a)->start,
		       ((const struct table_mapping *)b)->start);
}

void process_table_install(struct tables *tables, struct process *process,
			   const struct sample_record *record, bool is_stepped)
{
	const struct address_space *space = process->code.space;
	bool is_small = has_few_mappings(process);
	bool lists_all = true;
	AUTO_VEC VEC(struct table_mapping) mappings = { 0 };

	// The record's count of pages must be that of the very mappings that are installed.
	if (process->ended_ns != NO_DEADLINE ||
	    process->code.records_lost_ns <= record->header.time_ns ||
	    space->changed_ns > record->header.time_ns)
		return;
	const uint64_t state[] = { record->exec_vm, space->version, process->code.sampled_mappings,
				   is_stepped };
	uint64_t stamp = hash_bytes(state, sizeof(state));

	if (stamp == process->table.stamp && tables_have_process(tables, process->pid))
		return;
	process->table.stamp = stamp;
	VEC_FOREACH(item, &space->current) {
		const struct mapping *mapping = *item;
		bool is_ready = (is_small || mapping->was_sampled) &&
				(!mapping->source || mapping->source->file) &&
				code_finder_is_settled(process, mapping);
		__u64 frame = is_ready ? mapping_frame(mapping, mapping->start) : 0;

		if (frame && mappings.count < tables_max_mappings(tables))
			VEC_PUSH(&mappings, { mapping->start, mapping->end, frame });
		else if (frame || !is_ready)
			lists_all = false;
	}
	VEC_SORT(&mappings, compare_mappings);
	const struct table_header header = {
		.exec_id = record->key.owner.exec_id,
		.exec_vm = record->exec_vm,
		.generation = space->version,
		.mapping_count = (__u16)mappings.count,
		.is_partial = !lists_all || process->code.unlisted_pid || process->code.is_sparse,
		.is_stepped = is_stepped,
	};

	tables_install_process(tables, process->pid, &header, mappings.items);
}

// Whether the mapping's successor has the same frame there, as after mprotect().
static bool lives_on(const struct process *process, const struct mapping *old,
		     uint64_t process_addr)
{
	const struct mapping *next = process_code_find(&process->code, process_addr, old->until_ns);

	return next && mapping_frame(next, process_addr) == mapping_frame(old, process_addr);
}

size_t process_table_fresh_frames(const struct process *process, const struct sample *sample,
				  uint64_t *stale_ns)
{
	size_t fresh = sample->user.count;

	*stale_ns = NO_DEADLINE;
	for (size_t i = process->code.space->replaced.count; i--;) {
		const struct mapping *old = &process->code.space->replaced.items[i];

		if (old->until_version <= sample->generation)
			break;
		if (old->from_version > sample->generation || old->until_ns > sample->last_ns ||
		    (old->source && !old->source->file))
			continue;
		__u64 first_frame = mapping_frame(old, old->start);

		for (size_t depth = 0; first_frame && depth < sample->user.count; depth++) {
			uint64_t inside = sample->user.items[depth] - first_frame;

			if (inside < old->end - old->start &&
			    !lives_on(process, old, old->start + inside)) {
				fresh = MIN(fresh, depth);
				*stale_ns = MIN(*stale_ns, old->until_ns);
			}
		}
	}
	return fresh;
}
