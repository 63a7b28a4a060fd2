#include "dwarf/line_table.h"

#include "base/text.h"
#include "dwarf/encoding.h"

// Where the strings of a header can be.
struct string_sections {
	const struct dwarf_sections *own;
	const struct section *shared;
};

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_field(const struct line_table *table, struct string_sections strings,
			       uint64_t form, struct cursor *header)
{
	const struct section *section = strings.shared;

	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = cursor_string(header) };
	case DW_FORM_line_strp:
		section = &strings.own->at[DEBUG_LINE_STR];
		break;
	case DW_FORM_strp:
		section = &strings.own->at[DEBUG_STR];
		break;
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_strp_sup:
		break;
	case DW_FORM_udata:
		return (struct field){ .number = cursor_leb128(header, false) };
	case DW_FORM_data1:
		return (struct field){ .number = read_unsigned(header, 1) };
	case DW_FORM_data2:
		return (struct field){ .number = read_unsigned(header, 2) };
	case DW_FORM_data4:
		return (struct field){ .number = read_unsigned(header, 4) };
	case DW_FORM_data8:
		return (struct field){ .number = read_unsigned(header, 8) };
	case DW_FORM_data16:
		return (struct field){ .number = read_unsigned(header, 16) };
	case DW_FORM_block:
		cursor_take(header, cursor_leb128(header, false));
		return (struct field){ 0 };
	default:
		header->failed = true;
		return (struct field){ 0 };
	}
	return (struct field){ .text = section_string(section,
						      read_unsigned(header, table->offset_size)) };
}

// DWARF 5 describes the columns of its folders and of its files, then gives the rows.
static void read_entries(struct line_table *table, struct string_sections strings, bool are_files,
			 struct cursor *header)
{
	uint8_t column_count = CURSOR_READ(header, uint8_t);
	struct {
		uint64_t content, form;
	} columns[UINT8_MAX];

	for (int i = 0; i < column_count; i++) {
		columns[i].content = cursor_leb128(header, false);
		columns[i].form = cursor_leb128(header, false);
	}
	for (uint64_t left = cursor_leb128(header, false); left && column_count && !header->failed;
	     left--) {
		struct line_file entry = { 0 };

		for (int i = 0; i < column_count; i++) {
			struct field field = read_field(table, strings, columns[i].form, header);

			if (columns[i].content == DW_LNCT_path)
				entry.name = field.text;
			else if (columns[i].content == DW_LNCT_directory_index)
				entry.folder = field.number;
		}
		if (are_files)
			VEC_PUSH(&table->files, entry);
		else
			VEC_PUSH(&table->folders, entry.name);
	}
}

// Before DWARF 5 both lists count from 1.
static void read_old_entries(struct line_table *table, const char *compile_dir,
			     struct cursor *header)
{
	VEC_PUSH(&table->folders, compile_dir);
	for (const char *name; *(name = cursor_string(header));)
		VEC_PUSH(&table->folders, name);
	VEC_PUSH(&table->files, { NULL, 0 });
	for (const char *name; *(name = cursor_string(header));) {
		VEC_PUSH(&table->files, { name, cursor_leb128(header, false) });
		cursor_leb128(header, false); // its time
		cursor_leb128(header, false); // its size
	}
}

bool line_table_open(const struct dwarf_sections *sections, const struct section *shared_strings,
		     uint64_t offset, const char *compile_dir, struct line_table *out)
{
	struct string_sections strings = { sections, shared_strings };
	struct cursor all =
		cursor_over(sections->at[DEBUG_LINE].bytes, sections->at[DEBUG_LINE].size);

	cursor_take(&all, offset);
	struct cursor unit = take_table(&all, &out->offset_size);

	out->version = CURSOR_READ(&unit, uint16_t);
	cursor_take(&unit, out->version >= 5 ? 2 : 0); // the sizes of an address and of a segment
	struct cursor header = take_part(&unit, read_unsigned(&unit, out->offset_size));

	out->instruction_size = CURSOR_READ(&header, uint8_t);
	cursor_take(&header, out->version >= 4 ? 2 : 1); // operations in a bundle, and is_stmt
	out->line_base = CURSOR_READ(&header, int8_t);
	out->line_range = CURSOR_READ(&header, uint8_t);
	out->opcode_base = CURSOR_READ(&header, uint8_t);
	out->operand_counts = cursor_take(&header, (size_t)out->opcode_base - 1);
	if (header.failed || !out->line_range || out->version < 2 || out->version > 5)
		return false;
	if (out->version == 5) {
		read_entries(out, strings, false, &header);
		read_entries(out, strings, true, &header);
		// An assembler may call the compiler's folder "." or nothing.
		if (compile_dir && out->folders.count &&
		    (!out->folders.items[0] ||
		     !out->folders.items[0][strspn(out->folders.items[0], "./")]))
			out->folders.items[0] = compile_dir;
	} else {
		read_old_entries(out, compile_dir, &header);
	}
	if (!header.failed)
		out->program = unit;
	return !header.failed;
}

void line_table_close(struct line_table *table)
{
	VEC_FREE(&table->folders);
	VEC_FREE(&table->files);
}

struct registers {
	uint64_t address;
	uint32_t file;
	uint32_t line;
};

// The addresses that the rows of a sequence have not passed yet.
struct search {
	struct address_batch batch;
	uint64_t lowest_code;
	struct line_row *rows;
	struct line_matches *all; // in place of `rows`
	size_t missing;
	bool in_sequence;
	size_t next;
	uint64_t quiet_until; // the address at `next`
	struct registers previous;
	struct line_row first_of_sequence;
};

static void pass_addresses(struct search *search, struct registers row)
{
	struct address_batch batch = search->batch;

	if (!search->in_sequence) {
		search->in_sequence = true;
		search->first_of_sequence = (struct line_row){ true, row.file, row.line };
		search->next = row.address < search->lowest_code ? batch.count
								 : batch_seek(batch, row.address);
	}
	for (; search->next < batch.count && batch.elf_addrs[search->next] < row.address;
	     search->next++) {
		struct line_row found = { true, search->previous.file, search->previous.line };

		if (search->all)
			VEC_PUSH(search->all, { search->next, found, search->first_of_sequence });
		if (search->rows && !search->rows[search->next].found) {
			search->rows[search->next] = found;
			search->missing--;
		}
	}
	search->quiet_until =
		search->next < batch.count ? batch.elf_addrs[search->next] : UINT64_MAX;
}

static inline void add_row(struct search *search, struct registers row)
{
	if (row.address > search->quiet_until || !search->in_sequence)
		pass_addresses(search, row);
	search->previous = row;
}

static const struct registers initial_registers = { .file = 1, .line = 1 };

static struct registers run_extended(struct cursor operation, struct registers now,
				     struct search *search)
{
	uint8_t opcode = CURSOR_READ(&operation, uint8_t);

	if (opcode == DW_LNE_set_address)
		now.address = read_unsigned(&operation, operation.left);
	if (opcode != DW_LNE_end_sequence)
		return now;
	add_row(search, now);
	search->in_sequence = false;
	return initial_registers;
}

// What a special opcode adds.
struct step {
	uint16_t address;
	int16_t line;
};

static void list_steps(const struct line_table *table, struct step steps[UINT8_MAX + 1])
{
	struct step step = { 0, table->line_base };

	for (int opcode = table->opcode_base; opcode <= UINT8_MAX; opcode++) {
		steps[opcode] = step;
		if (++step.line == table->line_base + table->line_range)
			step = (struct step){ step.address + table->instruction_size,
					      table->line_base };
	}
}

static void run_program(const struct line_table *table, struct search search)
{
	struct registers now = initial_registers;
	struct cursor program = table->program;
	uint64_t unit = table->instruction_size;
	struct step steps[UINT8_MAX + 1] = { 0 };

	list_steps(table, steps);
	while (program.left && !program.failed && search.missing) {
		uint8_t opcode = CURSOR_READ(&program, uint8_t);

		if (opcode >= table->opcode_base) {
			now.address += steps[opcode].address;
			now.line += (uint32_t)steps[opcode].line;
			add_row(&search, now);
			continue;
		}
		switch (opcode) {
		case 0:
			now = run_extended(take_part(&program, cursor_leb128(&program, false)), now,
					   &search);
			break;
		case DW_LNS_copy:
			add_row(&search, now);
			break;
		case DW_LNS_advance_pc:
			now.address += cursor_leb128(&program, false) * unit;
			break;
		case DW_LNS_advance_line:
			now.line += (uint32_t)cursor_leb128(&program, true);
			break;
		case DW_LNS_set_file:
			now.file = (uint32_t)cursor_leb128(&program, false);
			break;
		case DW_LNS_const_add_pc:
			now.address += steps[UINT8_MAX].address;
			break;
		case DW_LNS_fixed_advance_pc:
			now.address += CURSOR_READ(&program, uint16_t);
			break;
		default:
			for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
				cursor_leb128(&program, false);
		}
	}
}

void line_table_find(const struct line_table *table, struct address_batch batch,
		     uint64_t lowest_code, struct line_row *rows)
{
	run_program(table, (struct search){ batch, lowest_code, rows, .missing = batch.count });
}

void line_table_find_all(const struct line_table *table, struct address_batch batch,
			 uint64_t lowest_code, struct line_matches *out)
{
	run_program(table,
		    (struct search){ batch, lowest_code, .all = out, .missing = batch.count });
}

// Appends `part` to the path, or starts again if it is absolute.
static void add_to_path(struct buffer *path, const char *part)
{
	if (!part)
		return;
	if (part[0] == '/')
		path->count = 0;
	while (path->count && text_starts_with(part, "./"))
		part += 2;
	if (!*part || (path->count && !strcmp(part, ".")))
		return;
	if (path->count && *VEC_LAST(path) != '/')
		VEC_PUSH(path, '/');
	buffer_put(path, part, strlen(part));
}

char *line_table_path(const struct line_table *table, uint64_t file)
{
	struct buffer path = { 0 };

	if (file >= table->files.count || !table->files.items[file].name)
		return NULL;
	struct line_file entry = table->files.items[file];

	if (entry.folder < table->folders.count) {
		add_to_path(&path, table->folders.items[0]);
		add_to_path(&path, entry.folder ? table->folders.items[entry.folder] : NULL);
	}
	add_to_path(&path, entry.name);
	VEC_PUSH(&path, '\0');
	return (char *)path.items;
}
