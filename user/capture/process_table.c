#include "capture/process_table.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"

// Past this a process's files are opened only as samples need them.
#define MAX_MAPPINGS_OPENED_AT_ONCE 512
#define MAX_MAPPINGS_SERVED_AT_ONCE 256
// Some hundred times what a pass takes.
#define PAUSE_PER_MAPPING_NS 10000
#define OPENING_BUDGET_NS (50 * NS_PER_MS)

__u64 mapping_frame(const struct mapping *mapping, uint64_t runtime_addr)
{
	if (!mapping->source)
		return frame_kind(runtime_addr) == FRAME_RUNTIME ? runtime_addr : 0;
	if (!mapping->source->file)
		return 0;
	uint64_t last_offset = mapping_file_offset(mapping, mapping->end - 1);
	uint64_t offset = mapping_file_offset(mapping, runtime_addr);

	if (last_offset > MAX_FILE_OFFSET || offset > last_offset)
		return 0;
	return file_frame(mapping->source->file->module_id, offset);
}

static bool has_few_mappings(const struct image *image)
{
	return !image->is_sparse && image->space->current.count <= MAX_MAPPINGS_OPENED_AT_ONCE;
}

bool process_table_take_turn(struct image *image, const struct sample_record *record)
{
	size_t count = image->space->current.count;

	image->may_have_unmapped |= record->exec_vm < image->code_pages;
	image->code_pages = record->exec_vm;
	if (record->header.time_ns < image->table_due_ns)
		return false;
	if (count > MAX_MAPPINGS_SERVED_AT_ONCE)
		image->table_due_ns = record->header.time_ns + count * PAUSE_PER_MAPPING_NS;
	return true;
}

void process_table_open_files(struct processes *processes, struct image *image, uint32_t tid)
{
	if (!has_few_mappings(image))
		return;
	uint64_t deadline_ns = monotonic_ns() + OPENING_BUDGET_NS;

	VEC_FOREACH(mapping, &image->space->current) {
		if (monotonic_ns() < deadline_ns)
			processes_open_file(processes, image, tid, *mapping, true);
	}
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct table_mapping *)a)->start,
		       ((const struct table_mapping *)b)->start);
}

void process_table_install(struct tables *tables, struct image *image,
			   const struct sample_record *record)
{
	const struct address_space *space = image->space;
	bool is_small = has_few_mappings(image);
	bool lists_all = true;
	AUTO_VEC VEC(struct table_mapping) mappings = { 0 };

	// The record's count of pages must be that of the very mappings that are installed.
	if (image->ended_ns != NO_DEADLINE || image->blind_from_ns <= record->header.time_ns ||
	    space->changed_ns > record->header.time_ns)
		return;
	const uint64_t state[] = { record->exec_vm, space->version, image->sampled_mappings };
	uint64_t stamp = hash_bytes(state, sizeof(state));

	if (stamp == image->table_stamp && tables_have_process(tables, image->pid))
		return;
	image->table_stamp = stamp;
	VEC_FOREACH(item, &space->current) {
		const struct mapping *mapping = *item;
		bool is_ready = (is_small || mapping->was_sampled) &&
				(!mapping->source || mapping->source->file);
		__u64 frame = is_ready ? mapping_frame(mapping, mapping->start) : 0;

		if (frame && mappings.count < tables_max_mappings(tables))
			VEC_PUSH(&mappings, { mapping->start, mapping->end, frame });
		else if (frame || !is_ready)
			lists_all = false;
	}
	VEC_SORT(&mappings, compare_mappings);
	const struct table_header header = {
		.incarnation = record->key.owner.incarnation,
		.exec_vm = record->exec_vm,
		.generation = space->version,
		.mapping_count = (__u16)mappings.count,
		.is_partial = !lists_all || image->unlisted_pid || image->is_sparse,
	};

	tables_install_process(tables, image->pid, &header, mappings.items);
}

// Whether the mapping's successor has the same frames, as after mprotect().
static bool lives_on(const struct image *image, const struct mapping *old, uint64_t time_ns)
{
	const struct mapping *next = image_find_code(image, old->start, time_ns);

	return next && next->end >= old->end &&
	       mapping_frame(next, old->start) == mapping_frame(old, old->start);
}

size_t process_table_fresh_frames(const struct image *image, uint32_t generation,
				  const struct stack_sample *sample, uint64_t last_ns,
				  uint64_t *stale_ns)
{
	size_t fresh = sample->user_frame_count;

	*stale_ns = NO_DEADLINE;
	for (size_t i = image->space->replaced.count; i--;) {
		const struct mapping *old = &image->space->replaced.items[i];

		if (old->until_version <= generation)
			break;
		if (old->from_version > generation || old->until_ns > last_ns ||
		    (old->source && !old->source->file) || lives_on(image, old, old->until_ns))
			continue;
		__u64 first_frame = mapping_frame(old, old->start);

		for (size_t depth = 0; first_frame && depth < sample->user_frame_count; depth++) {
			if (sample->user_frames[depth] - first_frame < old->end - old->start) {
				fresh = MIN(fresh, depth);
				*stale_ns = MIN(*stale_ns, old->until_ns);
			}
		}
	}
	return fresh;
}
