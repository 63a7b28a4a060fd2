// Units are taken one at a time, in the file's order, and only those that hold an address are read.
// Nothing of a unit is kept afterwards, so memory follows the batch and not the file.
#include "dwarf/frames.h"

#include <dwarf.h>

#include "dwarf/function_names.h"
#include "dwarf/line_table.h"
#include "dwarf/own_lines.h"
#include "dwarf/scopes.h"
#include "dwarf/split_unit.h"
#include "dwarf/unit_ranges.h"

struct reader {
	const struct dwarf_input *input;
	struct frame_table *table;
	struct dwarf_sections sections;
	struct dwarf_sections shared_sections;
	struct dwarf_view view;
	struct dwarf_view shared_view;
	struct split_source split;
	uint64_t lowest_code;
	size_t missing; // addresses without frames
	int code;	// of the first problem
	struct error *err;
};

// The part of the batch that one unit holds.
struct unit {
	Dwarf_Die die;
	struct positions positions; // in the whole batch
	struct line_table lines;
	uint32_t *paths; // of its files, once they are strings of the table
	struct function_names names;
	int language;
};

static void reader_close(struct reader *reader)
{
	split_source_close(&reader->split);
	dwarf_view_close(&reader->view);
	dwarf_view_close(&reader->shared_view);
	dwarf_sections_release(&reader->sections);
	dwarf_sections_release(&reader->shared_sections);
}

static void unit_free(struct unit *unit)
{
	VEC_FREE(&unit->positions);
	line_table_close(&unit->lines);
	free(unit->paths);
	function_names_free(&unit->names);
}

static void note_damage(struct reader *reader, const char *part, uint64_t offset)
{
	if (reader->code)
		return;
	reader->code = error_say(reader->err, -EBADMSG, "%s is damaged at offset %#llx", part,
				 (unsigned long long)offset);
	error_remedy(reader->err, reader->code, "Rebuild or reinstall the file.");
}

static uint32_t file_path(struct reader *reader, struct unit *unit, uint64_t file)
{
	if (file >= unit->lines.files.count)
		return 0;
	if (!unit->paths[file]) {
		AUTO_FREE char *path = line_table_path(&unit->lines, file);

		unit->paths[file] = frame_table_string(reader->table, path);
	}
	return unit->paths[file];
}

// A scope's names, and in `file` and `line` the place of its call.
static struct pooled_frame describe_scope(struct reader *reader, struct unit *unit,
					  struct scope *scope)
{
	struct pooled_frame frame = function_names_get(&unit->names, &scope->die, unit->language);

	if (scope->caller != NO_SCOPE) {
		frame.file = file_path(reader, unit,
				       die_number(&scope->die, DW_AT_call_file, UINT64_MAX));
		frame.line = (uint32_t)die_number(&scope->die, DW_AT_call_line, 0);
	}
	return frame;
}

static void add_frames(struct reader *reader, struct unit *unit, const struct scopes *scopes,
		       const struct line_row *rows)
{
	AUTO_VEC VEC(struct pooled_frame) described = { 0 };

	VEC_FOREACH(scope, &scopes->all)
		VEC_PUSH(&described, describe_scope(reader, unit, scope));
	for (size_t i = 0; i < unit->positions.count; i++) {
		size_t position = unit->positions.items[i];
		uint32_t file = rows[i].found ? file_path(reader, unit, rows[i].file) : 0;
		uint32_t line = rows[i].line;
		uint32_t index = scopes->innermost[i];

		reader->missing -= index != NO_SCOPE || rows[i].found;
		if (index == NO_SCOPE && rows[i].found)
			frame_table_push(reader->table, position,
					 (struct pooled_frame){ .file = file, .line = line });
		for (; index != NO_SCOPE && described.items;
		     index = scopes->all.items[index].caller) {
			struct pooled_frame call = described.items[index];

			// An inlined call whose name is in a missing file counts as its caller.
			if (call.system_name || scopes->all.items[index].caller == NO_SCOPE)
				frame_table_push(reader->table, position,
						 (struct pooled_frame){ call.name, call.system_name,
									file, line,
									call.start_line });
			file = call.file;
			line = call.line;
		}
	}
}

static void find_lines(struct reader *reader, struct unit *unit, struct address_batch batch,
		       struct line_row *rows)
{
	uint64_t offset = die_number(&unit->die, DW_AT_stmt_list, UINT64_MAX);

	if (offset == UINT64_MAX)
		return;
	if (!line_table_open(&reader->sections, &reader->shared_sections.at[DEBUG_STR], offset,
			     die_string(&unit->die, DW_AT_comp_dir), &unit->lines))
		note_damage(reader, ".debug_line", offset);
	line_table_find(&unit->lines, batch, reader->lowest_code, rows);
	unit->paths = mem_alloc(unit->lines.files.count, sizeof(*unit->paths));
}

static void open_split_half(struct reader *reader, struct split_unit *split,
			    struct scope_search *search)
{
	struct error err = { 0 };
	Dwarf_Addr base = 0;
	int ret = split_unit_open(&reader->split, &search->unit, split, &err);

	if (!ret) {
		search->split_base = dwarf_lowpc(&search->unit, &base) ? 0 : base;
		search->unit = split->die;
	} else if (!reader->code) {
		reader->code = ret;
		*reader->err = err;
	}
}

static bool has_folded_code(const struct reader *reader, const struct unit *unit)
{
	VEC_FOREACH(position, &unit->positions) {
		const struct icf_candidate *candidate = reader->input->icf->candidates[*position];

		if (candidate && candidate->is_folded)
			return true;
	}
	return false;
}

static void read_unit(struct reader *reader, struct unit *unit)
{
	size_t count = unit->positions.count;
	AUTO_FREE uint64_t *elf_addrs = mem_alloc(count, sizeof(*elf_addrs));
	AUTO_FREE bool *is_code = mem_alloc(count, sizeof(*is_code));
	AUTO_FREE struct line_row *rows = mem_alloc(count, sizeof(*rows));
	AUTO(split_unit_close) struct split_unit split = { 0 };
	AUTO(scopes_free) struct scopes scopes = { 0 };
	struct scope_search search = {
		unit->die, { elf_addrs, count }, is_code, reader->lowest_code, 0
	};
	uint8_t type = 0;

	for (size_t i = 0; i < count; i++) {
		elf_addrs[i] = reader->table->batch.elf_addrs[unit->positions.items[i]];
		is_code[i] = reader->input->is_code[unit->positions.items[i]];
	}
	find_lines(reader, unit, search.batch, rows);
	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton || dwarf_hasattr(&unit->die, DW_AT_GNU_dwo_name))
		open_split_half(reader, &split, &search);
	unit->language = (int)die_number(&search.unit, DW_AT_language, 0);
	if (!scopes_find(&search, &scopes))
		note_damage(reader, ".debug_info", dwarf_dieoffset(&unit->die));
	if (has_folded_code(reader, unit))
		own_lines_choose(&unit->lines, &search, &scopes, rows);
	add_frames(reader, unit, &scopes, rows);
	icf_search_unit(reader->input->icf, &search.unit, &unit->positions, &unit->names);
}

// Two units can claim one function, when the linker has kept one of their copies.
static void keep_unanswered(const struct frame_table *table, struct positions *positions)
{
	size_t kept = 0;

	VEC_FOREACH(position, positions) {
		if (!table->spans[*position].count)
			positions->items[kept++] = *position;
	}
	positions->count = kept;
}

static void read_units(struct reader *reader)
{
	uint64_t offset = 0;
	Dwarf_CU *handle = NULL;
	AUTO(unit_ranges_free) struct unit_ranges ranges;

	unit_ranges_init(&ranges, &reader->sections.at[DEBUG_ARANGES], reader->table->batch,
			 reader->lowest_code);
	icf_search_lines(reader->input->icf, reader->view.dwarf, &reader->sections,
			 &reader->shared_sections.at[DEBUG_STR], &ranges);
	while (reader->missing) {
		AUTO(unit_free) struct unit unit = { .names.table = reader->table };
		int ret = dwarf_get_units(reader->view.dwarf, handle, &handle, NULL, NULL,
					  &unit.die, NULL);

		if (ret < 0)
			note_damage(reader, ".debug_info", offset);
		if (ret)
			return;
		if (!unit.die.addr)
			continue;
		offset = dwarf_dieoffset(&unit.die);
		unit_ranges_find(&ranges, &unit.die, &unit.positions);
		keep_unanswered(reader->table, &unit.positions);
		if (unit.positions.count)
			read_unit(reader, &unit);
	}
}

static int open_shared(struct reader *reader)
{
	int ret = dwarf_sections_load(reader->input->shared, false, &reader->shared_sections,
				      reader->err);
	struct dwarf_sections sections = reader->shared_sections;

	// A file of nothing but strings is not DWARF to libdw, unless it seems to have lines too.
	if (!sections.at[DEBUG_INFO].size)
		sections.at[DEBUG_LINE] = sections.at[DEBUG_STR];
	ret = ret ? ret : dwarf_view_open(&sections, &reader->shared_view, reader->err);
	if (ret)
		return error_wrap(reader->err, ret, "its dwz file");
	dwarf_setalt(reader->view.dwarf, reader->shared_view.dwarf);
	return 0;
}

int dwarf_find_frames(const struct dwarf_input *input, struct frame_table *table, struct error *err)
{
	AUTO(reader_close)
	struct reader reader = {
		.input = input,
		.table = table,
		.split = { .search = input->search, .skeleton_sections = &reader.sections },
		.err = err,
	};
	uint64_t code_end;

	elf_file_code_extent(input->file, &reader.lowest_code, &code_end);
	for (size_t i = 0; i < table->batch.count; i++)
		reader.missing += !table->spans[i].count;
	int ret = dwarf_sections_load(input->file, false, &reader.sections, err);

	ret = ret ? ret : dwarf_view_open(&reader.sections, &reader.view, err);
	if (ret)
		return ret;
	if (input->shared)
		reader.code = open_shared(&reader);
	read_units(&reader);
	return reader.code;
}
