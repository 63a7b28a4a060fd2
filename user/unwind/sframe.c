// A header is followed by a table of functions, and by each function's rows. A row says where the
// CFA, the frame pointer and the return address are, and nothing of other registers.

#include "unwind/sframe.h"

#include "base/numbers.h"
#include "unwind/arch.h"

#define SEGMENT_SFRAME 0x6474e554
#define MAGIC 0xdee2
#define STARTS_COUNT_FROM_THEIR_FIELD 0x4
#define NATIVE_ABI (NATIVE_MACHINE == EM_X86_64 ? 3 : 2)

// In a function's first byte of attributes.
#define ROW_START_WIDTH 0x0f
#define ROWS_REPEAT 0x10
#define IS_SIGNAL_FRAME 0x80
// In its second, since version 3. Any but the first kind has rows of another form.
#define FUNCTION_KIND 0x1f

struct header {
	uint16_t magic;
	uint8_t version;
	uint8_t flags;
	uint8_t abi;
	int8_t fixed_fp_slot;
	int8_t fixed_ra_slot; // 0 if rows have it
	uint8_t extra_bytes;
	uint32_t function_count;
	uint32_t row_count;
	uint32_t row_bytes;
	uint32_t functions_offset; // from the end of the header and its extra bytes
	uint32_t rows_offset;
};

struct function {
	uint64_t start;
	uint64_t end;
	struct cursor rows;
	uint32_t row_count;
	uint8_t attributes;
	uint8_t period; // of rows that repeat, as a PLT's do
};

struct sframe {
	int8_t fixed_ra_slot;
	VEC(struct function) functions; // sorted
};

static struct cursor skip(struct cursor cursor, size_t bytes)
{
	cursor_take(&cursor, bytes);
	return cursor;
}

// Leaves `start` as the table has it. False if the function is of no use.
static bool read_function(uint8_t version, struct cursor *table, struct cursor rows,
			  struct function *out)
{
	uint8_t kind = 0;

	out->start =
		(uint64_t)(version < 3 ? CURSOR_READ(table, int32_t) : CURSOR_READ(table, int64_t));
	out->end = CURSOR_READ(table, uint32_t);
	out->rows = skip(rows, CURSOR_READ(table, uint32_t));
	if (version < 3) {
		out->row_count = CURSOR_READ(table, uint32_t);
		out->attributes = CURSOR_READ(table, uint8_t);
		out->period = version == 1 ? 16 : (uint8_t)CURSOR_READ(table, uint8_t);
		cursor_take(table, version == 1 ? 0 : 2);
	} else {
		out->row_count = CURSOR_READ(&out->rows, uint16_t);
		out->attributes = CURSOR_READ(&out->rows, uint8_t);
		kind = CURSOR_READ(&out->rows, uint8_t) & FUNCTION_KIND;
		out->period = CURSOR_READ(&out->rows, uint8_t);
	}
	return !table->failed && !out->rows.failed && !kind &&
	       !(out->attributes & IS_SIGNAL_FRAME) &&
	       (out->period || !(out->attributes & ROWS_REPEAT));
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct function *)a)->start, ((const struct function *)b)->start);
}

struct sframe *sframe_parse(struct cursor section, uint64_t elf_addr)
{
	const uint8_t *first_byte = section.next;
	const struct header header = CURSOR_READ(&section, struct header);

	if (header.magic != MAGIC || header.version < 1 || header.version > 3 ||
	    header.abi != NATIVE_ABI)
		return NULL;
	section = skip(section, header.extra_bytes);
	struct cursor table = skip(section, header.functions_offset);
	struct sframe *sframe = NEW(struct sframe);

	sframe->fixed_ra_slot = header.fixed_ra_slot;
	for (uint32_t i = 0; i < header.function_count && !table.failed; i++) {
		uint64_t field_offset = (uint64_t)(table.next - first_byte);
		struct function function;

		if (!read_function(header.version, &table, skip(section, header.rows_offset),
				   &function))
			continue;
		function.start += elf_addr +
				  (header.flags & STARTS_COUNT_FROM_THEIR_FIELD ? field_offset : 0);
		function.end += function.start;
		if (function.start < function.end)
			VEC_APPEND(&sframe->functions, &function, 1);
	}
	VEC_SORT(&sframe->functions, compare_starts);
	return sframe;
}

struct sframe *sframe_create(const struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segment = elf_file_segments(file, &count);
	GElf_Shdr section = { 0 };

	elf_file_section(file, ".sframe", &section);
	for (; count && !section.sh_addr; count--, segment++)
		section.sh_addr = segment->p_type == SEGMENT_SFRAME ? segment->p_vaddr : 0;
	return section.sh_addr
		       ? sframe_parse(elf_file_cursor_at(file, section.sh_addr), section.sh_addr)
		       : NULL;
}

void sframe_destroy(struct sframe *sframe)
{
	if (sframe)
		VEC_FREE(&sframe->functions);
	free(sframe);
}

// Widths 0, 1 and 2 stand for 1, 2 and 4 bytes.
static int32_t read_number(struct cursor *rows, unsigned width, bool is_signed)
{
	rows->failed |= width > 2;
	if (width == 0)
		return is_signed ? CURSOR_READ(rows, int8_t) : CURSOR_READ(rows, uint8_t);
	if (width == 1)
		return is_signed ? CURSOR_READ(rows, int16_t) : CURSOR_READ(rows, uint16_t);
	return CURSOR_READ(rows, int32_t);
}

struct sframe_row {
	bool is_from_sp;
	uint8_t count;
	int32_t numbers[16]; // the CFA's offset, the return address's unless it is fixed, the fp's
};

static void read_row(struct cursor *rows, struct sframe_row *row)
{
	uint8_t form = CURSOR_READ(rows, uint8_t);

	row->is_from_sp = form & 1;
	row->count = form >> 1 & 0xf;
	for (size_t i = 0; i < row->count; i++)
		row->numbers[i] = read_number(rows, form >> 5 & 3, true);
}

static void make_rule(const struct sframe *sframe, const struct sframe_row *row,
		      struct frame_rule *rule)
{
	size_t next = 1;

	// A row without numbers says that there is no caller.
	frame_rule_reset(rule, row->count ? RULE_OFFSET : RULE_STOP);
	if (!row->count)
		return;
	rule->cfa = (struct register_location){ .base = row->is_from_sp ? REGISTER_SP : REGISTER_FP,
						.offset = row->numbers[0] };
	rule->return_address = (struct register_location){ REGISTER_RA, .base = REGISTER_RA };
	if (sframe->fixed_ra_slot || next < row->count)
		rule->return_address = location_in_slot(
			REGISTER_RA, sframe->fixed_ra_slot ?: row->numbers[next++]);
	if (next < row->count)
		rule->locations[rule->location_count++] =
			location_in_slot(REGISTER_FP, row->numbers[next]);
	if (row->is_from_sp && row->numbers[0] == CALL_PUSHES_BYTES)
		return;
	// Any of the others may have been saved in the frame and then changed.
	for (uint8_t number = 0; number < REAL_REGISTER_COUNT; number++) {
		if ((CALLEE_SAVED_REGISTERS & REGISTER_BIT(number)) && number != REGISTER_FP &&
		    number != REGISTER_RA)
			rule->locations[rule->location_count++] =
				(struct register_location){ number, .base = BASE_UNDEFINED };
	}
}

// How many functions start at or below the address.
static size_t count_up_to(const struct sframe *sframe, uint64_t elf_addr)
{
	size_t low = 0;

	for (size_t high = sframe->functions.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (sframe->functions.items[middle].start <= elf_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool sframe_find(const struct sframe *sframe, uint64_t elf_addr, struct frame_rule *rule,
		 uint64_t *end)
{
	size_t count = count_up_to(sframe, elf_addr);
	const struct function *function = count ? &sframe->functions.items[count - 1] : NULL;

	*end = count < sframe->functions.count ? sframe->functions.items[count].start : UINT64_MAX;
	if (!function || elf_addr >= function->end)
		return false;
	uint64_t period = function->attributes & ROWS_REPEAT ? function->period
							     : function->end - function->start;
	uint64_t offset = (elf_addr - function->start) % period;
	uint64_t row_end = period;
	struct cursor rows = function->rows;
	struct sframe_row row = { 0 };
	bool found = false;

	for (uint32_t i = 0; i < function->row_count && !rows.failed; i++) {
		uint32_t row_start =
			(uint32_t)read_number(&rows, function->attributes & ROW_START_WIDTH, false);

		if (row_start > offset) {
			row_end = MIN(row_end, row_start);
			break;
		}
		read_row(&rows, &row);
		found = true;
	}
	*end = MIN(*end, elf_addr + MIN(row_end - offset, function->end - elf_addr));
	if (!found || rows.failed)
		return false;
	make_rule(sframe, &row, rule);
	return true;
}

uint64_t sframe_covered_bytes(const struct sframe *sframe, uint64_t start, uint64_t end)
{
	uint64_t covered = 0;

	VEC_FOREACH(function, &sframe->functions) {
		uint64_t first = MAX(start, function->start);

		start = MAX(first, MIN(end, function->end));
		covered += start - first;
	}
	return covered;
}
