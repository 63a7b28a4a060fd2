#include "elf/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "elf/section.h"

struct code_range {
	uint64_t start;
	uint64_t end;
};

// A row of .eh_frame_hdr, as every linker encodes it: relative to the header's own address.
struct search_row {
	int32_t start;
	int32_t entry;
};

struct fde_index {
	const struct elf_file *file;
	bool is_eh_frame;
	Elf_Data table;
	uint64_t table_addr;
	// Either the linker's search table, which costs nothing to open...
	const uint8_t *rows;
	uint64_t rows_base;
	// ...or the result of reading every entry.
	VEC(struct code_range) ranges;
	size_t count;
};

// Reads a DW_EH_PE_ value without applying its base.
static uint64_t read_encoded(const struct fde_index *index, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		if (elf_file_is_32_bit(index->file))
			return CURSOR_READ(cursor, uint32_t);
		return CURSOR_READ(cursor, uint64_t);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return cursor_leb128(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return CURSOR_READ(cursor, uint16_t);
	case DW_EH_PE_sdata2:
		return (uint64_t)CURSOR_READ(cursor, int16_t);
	case DW_EH_PE_udata4:
		return CURSOR_READ(cursor, uint32_t);
	case DW_EH_PE_sdata4:
		return (uint64_t)CURSOR_READ(cursor, int32_t);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return CURSOR_READ(cursor, uint64_t);
	default:
		cursor->failed = true;
		return 0;
	}
}

// `addr` is where the value itself is loaded.
static uint64_t read_pointer(const struct fde_index *index, struct cursor *cursor, uint8_t encoding,
			     uint64_t addr)
{
	uint64_t value = read_encoded(index, cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return value + addr;
	cursor->failed |= (encoding & 0xf0) != DW_EH_PE_absptr;
	return value;
}

static int read_entry(const struct fde_index *index, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	Elf_Data table = index->table;

	if (offset >= table.d_size)
		return 1;
	return dwarf_next_cfi(elf_file_header(index->file)->e_ident, &table, index->is_eh_frame,
			      offset, next, entry);
}

// How the entries that share a CIE write their addresses. DW_EH_PE_omit if it is damaged.
static uint8_t address_encoding(const struct fde_index *index, Dwarf_Off cie_offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (read_entry(index, cie_offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	struct cursor data =
		cursor_over(entry.cie.augmentation_data, entry.cie.augmentation_data_size);

	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (!strchr("RLP", *letter))
			continue;
		uint8_t encoding = CURSOR_READ(&data, uint8_t);

		if (*letter == 'R')
			return data.failed ? DW_EH_PE_omit : encoding;
		if (*letter == 'P')
			read_encoded(index, &data, encoding);
	}
	return DW_EH_PE_absptr;
}

static bool read_range(const struct fde_index *index, const Dwarf_FDE *fde, uint8_t encoding,
		       struct code_range *range)
{
	struct cursor cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start));
	uint64_t offset = (uint64_t)(fde->start - (const uint8_t *)index->table.d_buf);

	range->start = read_pointer(index, &cursor, encoding, index->table_addr + offset);
	range->end = range->start + read_encoded(index, &cursor, encoding);
	return !cursor.failed && range->start < range->end;
}

static int compare_ranges(const void *a, const void *b)
{
	const struct code_range *left = a;
	const struct code_range *right = b;

	return COMPARE(left->start, right->start) ?: COMPARE(left->end, right->end);
}

static void read_all_entries(struct fde_index *index)
{
	Dwarf_Off last_cie = (Dwarf_Off)-1;
	uint8_t encoding = DW_EH_PE_omit;

	for (Dwarf_Off offset = 0, next;; offset = next) {
		struct code_range range;
		Dwarf_CFI_Entry entry;

		next = offset;
		int ret = read_entry(index, offset, &next, &entry);

		if (ret > 0 || next <= offset)
			break;
		if (ret || dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != last_cie) {
			last_cie = entry.fde.CIE_pointer;
			encoding = address_encoding(index, last_cie);
		}
		// The linker leaves the entries of discarded functions at address 0.
		if (read_range(index, &entry.fde, encoding, &range) && range.start)
			VEC_PUSH(&index->ranges, range);
	}
	VEC_SORT(&index->ranges, compare_ranges);
	index->count = index->ranges.count;
}

// Finds .eh_frame by the program headers, so that it works without section headers too.
static void read_search_table(struct fde_index *index, uint64_t header_addr)
{
	struct cursor cursor = elf_file_cursor_at(index->file, header_addr);
	struct {
		uint8_t version, table_encoding, count_encoding, row_encoding;
	} header;

	cursor_read(&cursor, &header, sizeof(header));
	index->table_addr =
		read_pointer(index, &cursor, header.table_encoding, header_addr + sizeof(header));
	if (cursor.failed || header.version != 1)
		return;
	index->table.d_buf =
		(void *)elf_file_bytes_at(index->file, index->table_addr, &index->table.d_size);

	uint64_t count = read_encoded(index, &cursor, header.count_encoding);

	if (cursor.failed || header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    !count || count > cursor.left / sizeof(struct search_row))
		return;
	index->rows = cursor.next;
	index->rows_base = header_addr;
	index->count = count;
}

struct fde_index *fde_index_create(const struct elf_file *file, enum fde_table table)
{
	struct fde_index *index = NEW(struct fde_index);
	size_t segment_count;
	const GElf_Phdr *segments = elf_file_segments(file, &segment_count);
	AUTO(section_release) struct section section = { 0 };

	index->file = file;
	index->is_eh_frame = table == FDE_EH_FRAME;
	for (size_t i = 0; index->is_eh_frame && !index->rows && i < segment_count; i++) {
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			read_search_table(index, segments[i].p_vaddr);
	}
	if (index->rows)
		return index;

	if (!section_load(file, index->is_eh_frame ? ".eh_frame" : ".debug_frame", &section,
			  NULL)) {
		index->table = (Elf_Data){ .d_buf = (void *)section.bytes, .d_size = section.size };
		index->table_addr = section.elf_addr;
	}
	read_all_entries(index);
	index->table = (Elf_Data){ 0 };
	return index;
}

void fde_index_destroy(struct fde_index *index)
{
	if (!index)
		return;
	VEC_FREE(&index->ranges);
	free(index);
}

static struct search_row row_at(const struct fde_index *index, size_t position)
{
	struct search_row row;

	memcpy(&row, index->rows + position * sizeof(row), sizeof(row));
	return row;
}

static uint64_t start_at(const struct fde_index *index, size_t position)
{
	if (index->rows)
		return index->rows_base + (uint64_t)row_at(index, position).start;
	return index->ranges.items[position].start;
}

// Of the search table. False if it is damaged.
static bool read_row(const struct fde_index *index, size_t position, Dwarf_CFI_Entry *entry,
		     uint8_t *encoding, struct code_range *range)
{
	uint64_t entry_addr = index->rows_base + (uint64_t)row_at(index, position).entry;
	Dwarf_Off next;

	if (read_entry(index, entry_addr - index->table_addr, &next, entry) ||
	    dwarf_cfi_cie_p(entry))
		return false;
	*encoding = address_encoding(index, entry->fde.CIE_pointer);
	return read_range(index, &entry->fde, *encoding, range) &&
	       range->start == start_at(index, position);
}

// A damaged entry covers nothing.
static uint64_t end_at(const struct fde_index *index, size_t position)
{
	struct code_range range;
	Dwarf_CFI_Entry entry;
	uint8_t encoding;

	if (!index->rows)
		return index->ranges.items[position].end;
	return read_row(index, position, &entry, &encoding, &range) ? range.end
								    : start_at(index, position);
}

// How many entries start at or before the address.
static size_t count_up_to(const struct fde_index *index, uint64_t elf_addr)
{
	size_t low = 0;
	size_t high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_at(index, middle) <= elf_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool fde_index_find(const struct fde_index *index, uint64_t elf_addr, uint64_t *start,
		    uint64_t *end)
{
	size_t low = count_up_to(index, elf_addr);
	uint64_t end_before = low ? end_at(index, low - 1) : 0;

	// An empty function shares its start with the next one, and the two sort either way.
	if (low > 1 && start_at(index, low - 2) == start_at(index, low - 1))
		end_before = MAX(end_before, end_at(index, low - 2));
	if (elf_addr < end_before) {
		*start = start_at(index, low - 1);
		*end = end_before;
		return true;
	}
	*start = end_before;
	*end = low < index->count ? start_at(index, low) : UINT64_MAX;
	return false;
}

bool fde_index_program(const struct fde_index *index, uint64_t start, uint64_t end,
		       struct fde_program *out)
{
	size_t count = index->rows ? count_up_to(index, start) : 0;
	Dwarf_CFI_Entry entry;
	Dwarf_CFI_Entry shared;
	struct code_range range;
	uint8_t encoding;
	Dwarf_Off next;

	if (!count || !read_row(index, count - 1, &entry, &encoding, &range) ||
	    range.start != start || range.end != end ||
	    read_entry(index, entry.fde.CIE_pointer, &next, &shared) || !dwarf_cfi_cie_p(&shared))
		return false;
	const Dwarf_CIE *cie = &shared.cie;

	*out = (struct fde_program){
		.initial = cursor_over(
			cie->initial_instructions,
			(size_t)(cie->initial_instructions_end - cie->initial_instructions)),
		.own = cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start)),
		.code_alignment = cie->code_alignment_factor,
		.data_alignment = cie->data_alignment_factor,
		.return_column = cie->return_address_register,
		.is_signal_frame = strchr(cie->augmentation, 'S') != NULL,
	};
	// The range, and then data whose size is given.
	read_encoded(index, &out->own, encoding);
	read_encoded(index, &out->own, encoding);
	cursor_take(&out->own, cursor_leb128(&out->own, false));
	return cie->augmentation[0] == 'z' && !out->own.failed &&
	       cie->initial_instructions <= cie->initial_instructions_end;
}
