// One unit's line table. It is run once for a batch and no row is stored: libdw's reader builds and
// sorts every row, keeps them for good, and would take most of a look-up's time.
#pragma once

#include "base/buffer.h"
#include "dwarf/view.h"
#include "elf/address_batch.h"

struct line_file {
	const char *name;
	uint64_t folder;
};

// All zeros is an empty one.
struct line_table {
	uint16_t version;
	uint8_t offset_size;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts; // of the standard opcodes, from 1
	VEC(const char *) folders;     // the first is the one that the compiler ran in
	VEC(struct line_file) files;   // by the numbers that rows and DIEs use
	struct cursor program;
};

struct line_row {
	bool found;
	uint32_t file;
	uint32_t line;
};

// One of the rows that an address has.
struct line_match {
	size_t position;
	struct line_row row;
	struct line_row first_of_sequence;
};

struct line_matches {
	struct line_match *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// `shared_strings` is the .debug_str of dwz's file. False if the table is damaged.
bool line_table_open(const struct dwarf_sections *sections, const struct section *shared_strings,
		     uint64_t offset, const char *compile_dir, struct line_table *out);
void line_table_close(struct line_table *table);

// Fills a row for each address that has one. Sequences that start below `lowest_code` are those of
// functions that the linker discarded.
void line_table_find(const struct line_table *table, struct address_batch batch,
		     uint64_t lowest_code, struct line_row *rows);
// Appends a match for each sequence that covers an address. Folded code has several.
void line_table_find_all(const struct line_table *table, struct address_batch batch,
			 uint64_t lowest_code, struct line_matches *out);

// NULL if there is no such file. The caller frees it.
char *line_table_path(const struct line_table *table, uint64_t file);
