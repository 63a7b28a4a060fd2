#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "elf/section_set.h"
#include "unwind/arch.h"
#include "unwind/plain_cfi.h"

struct cfi {
	// These three are for .debug_frame, and then own `table`.
	struct section section;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_CFI *table;
	struct fde_index *index;
	bool is_32_bit;
	uint64_t entry_start; // the last range that the index gave
	uint64_t entry_end;
	bool entry_exists;
	struct plain_cfi plain; // in that entry
};

// The operations of the rule that is being converted.
struct operations {
	struct operation items[MAX_OPERATIONS];
	uint8_t count;
	bool is_32_bit;
};

// The number here of each register in a 32-bit table: see struct registers.
static const uint8_t numbers_of_32_bit[] = {
	0, 2, 1, 3, REGISTER_SP, REGISTER_FP, 4, 5, REGISTER_RA
};

// REGISTER_COUNT if unwinding does not follow it.
static uint8_t number_of(uint64_t column, bool is_32_bit)
{
	if (is_32_bit)
		return column < ARRAY_LEN(numbers_of_32_bit) ? numbers_of_32_bit[column]
							     : REGISTER_COUNT;
	return (uint8_t)MIN(column, REGISTER_COUNT);
}

// libdw misses a search table whose section follows .eh_frame, where gold puts it, and then reads
// and keeps every entry up to the one wanted. Without that name it goes by the program headers.
static Dwarf_CFI *open_eh_frame(const struct elf_file *file)
{
	GElf_Shdr entries;
	GElf_Shdr search;
	Elf_Scn *section = elf_file_section(file, ".eh_frame", &entries);
	Dwarf_CFI *table = NULL;

	if (section && elf_file_section(file, ".eh_frame_hdr", &search) &&
	    search.sh_addr > entries.sh_addr &&
	    search.sh_addr - search.sh_offset == entries.sh_addr - entries.sh_offset) {
		GElf_Shdr nameless = entries;

		nameless.sh_name = 0;
		gelf_update_shdr(section, &nameless);
		table = dwarf_getcfi_elf(elf_file_handle(file));
		gelf_update_shdr(section, &entries);
	}
	return table ?: dwarf_getcfi_elf(elf_file_handle(file));
}

struct cfi *cfi_create(const struct elf_file *file, enum fde_table table)
{
	static const section_name debug_frame = ".debug_frame";
	struct cfi *cfi = NEW(struct cfi);

	if (table == FDE_EH_FRAME) {
		cfi->table = open_eh_frame(file);
	} else if (!elf_file_is_32_bit(file) &&
		   !section_load(file, debug_frame, &cfi->section, NULL)) {
		cfi->elf = section_set_open(elf_file_header(file)->e_machine, &debug_frame,
					    &cfi->section, 1);
		cfi->dwarf = cfi->elf ? dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL) : NULL;
		cfi->table = dwarf_getcfi(cfi->dwarf);
	}
	if (!cfi->table) {
		cfi_destroy(cfi);
		return NULL;
	}
	cfi->is_32_bit = elf_file_is_32_bit(file);
	cfi->index = fde_index_create(file, table);
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else if (cfi->table)
		dwarf_cfi_end(cfi->table);
	section_set_close(cfi->elf);
	section_release(&cfi->section);
	fde_index_destroy(cfi->index);
	free(cfi);
}

static bool convert_operation(const Dwarf_Op *op, bool is_32_bit, struct operation *out)
{
	uint64_t number = 0;
	int64_t operand = (int64_t)op->number;

	out->code = op->atom;
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		operand = op->atom - DW_OP_lit0;
		// fall through
	case DW_OP_const1u ... DW_OP_consts:
		out->code = DW_OP_consts;
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		out->code = DW_OP_bregx;
		number = op->atom - DW_OP_breg0;
		break;
	case DW_OP_bregx:
		number = op->number;
		operand = (int64_t)op->number2;
		break;
	case DW_OP_plus_uconst:
	case DW_OP_pick:
		break;
	default:
		operand = 0;
	}
	out->register_number = number_of(number, is_32_bit);
	out->operand = (int32_t)operand;
	return out->register_number < REGISTER_COUNT && out->operand == operand;
}

// Nearly every expression is a base, an offset, perhaps a load, and perhaps an addend.
static bool simplify(const struct operation *step, const struct operation *end,
		     struct register_location *location)
{
	struct register_location simple = { .target = location->target, .base = BASE_CFA };

	if (step->code != DW_OP_call_frame_cfa && step->code != DW_OP_bregx)
		return false;
	// libdw starts a register's expression with the CFA, whether it is used or not.
	if (step->code == DW_OP_call_frame_cfa && step + 1 < end && step[1].code == DW_OP_bregx)
		step++;
	if (step->code == DW_OP_bregx) {
		simple.base = (uint8_t)step->register_number;
		simple.offset = step->operand;
	} else if (step + 1 < end && step[1].code == DW_OP_plus_uconst) {
		simple.offset = (++step)->operand;
	}
	step++;
	simple.in_memory = location->in_memory;
	if (step < end && step->code == DW_OP_deref && !simple.in_memory) {
		simple.in_memory = true;
		if (++step < end && step->code == DW_OP_plus_uconst)
			simple.addend = (step++)->operand;
	}
	if (step == end)
		*location = simple;
	return step == end;
}

// `location` has its target and `in_memory`. What cannot be followed becomes BASE_UNDEFINED.
static void convert_expression(const Dwarf_Op *ops, size_t count, struct operations *kept,
			       struct register_location *location)
{
	struct operation *steps = kept->items + kept->count;

	if (count && ops[count - 1].atom == DW_OP_stack_value) {
		location->in_memory = false;
		count--;
	}
	location->base = BASE_UNDEFINED;
	if (count == 1 && ops->atom == DW_OP_regx) {
		uint8_t number = number_of(ops->number, kept->is_32_bit);

		location->in_memory = false;
		location->base = number < REGISTER_COUNT ? number : BASE_UNDEFINED;
		return;
	}
	if (!count || count > (size_t)MAX_OPERATIONS - kept->count)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!convert_operation(&ops[i], kept->is_32_bit, &steps[i]))
			return;
	}
	if (simplify(steps, steps + count, location))
		return;
	location->base = BASE_EXPRESSION;
	location->offset = kept->count;
	location->operation_count = (uint8_t)count;
	kept->count += count;
}

enum column {
	COLUMN_UNDEFINED,
	COLUMN_SAME,
	COLUMN_LOCATION,
};

static inline enum column convert_column(Dwarf_Frame *frame, int column, struct operations *kept,
					 struct register_location *location)
{
	Dwarf_Op room[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	*location =
		(struct register_location){ .target = number_of((uint64_t)column, kept->is_32_bit),
					    .base = BASE_UNDEFINED };
	if (dwarf_frame_register(frame, column, room, &ops, &count))
		return COLUMN_LOCATION;
	if (!count)
		return ops ? COLUMN_UNDEFINED : COLUMN_SAME;
	location->in_memory = true;
	convert_expression(ops, count, kept, location);
	return COLUMN_LOCATION;
}

static void convert_registers(Dwarf_Frame *frame, struct operations *kept, struct frame_rule *rule)
{
	int count = kept->is_32_bit ? (int)ARRAY_LEN(numbers_of_32_bit) - 1 : REAL_REGISTER_COUNT;

	for (int column = 0; column < count; column++) {
		struct register_location location;

		// libdw calls most registers undefined where a table is silent about them, so an
		// undefined one is taken to be unchanged.
		if (convert_column(frame, column, kept, &location) != COLUMN_LOCATION)
			continue;
		if (location.target == REGISTER_SP) {
			if (location.base == BASE_CFA && !location.in_memory && !location.offset)
				continue;
			rule->flags |= RULE_SWITCHES_STACK;
		}
		rule->locations[rule->location_count++] = location;
	}
}

static bool is_kernel_signal_frame(const struct frame_rule *rule)
{
	const struct register_location *pc = &rule->return_address;

	return (rule->flags & RULE_CALLER_INTERRUPTED) && pc->base == REGISTER_SP &&
	       pc->in_memory &&
	       pc->offset == SIGNAL_REGISTERS_OFFSET + REAL_REGISTER_COUNT * sizeof(uint64_t);
}

// On arm64 glibc's lazy resolver leaves out of its frame the two words that the PLT has pushed, so
// the return address seems to lie above the frame.
static void extend_frame_to_return_address(struct frame_rule *rule)
{
	struct register_location *slot = &rule->return_address;
	int32_t missing = 2 * sizeof(uint64_t);

	if (CALL_PUSHES_BYTES || slot->base != BASE_CFA || !slot->in_memory ||
	    slot->offset != sizeof(uint64_t) || rule->cfa.base != REGISTER_SP ||
	    rule->cfa.in_memory)
		return;
	rule->cfa.offset += missing;
	slot->offset -= missing;
	for (size_t i = 0; i < rule->location_count; i++)
		rule->locations[i].offset -= rule->locations[i].base == BASE_CFA ? missing : 0;
}

// libgcc's __morestack runs its caller on another segment of a split stack. It is known by its
// frame, which includes its caller's return address.
static bool is_morestack(const struct frame_rule *rule)
{
	return CALL_PUSHES_BYTES && rule->cfa.base == REGISTER_FP && !rule->cfa.in_memory &&
	       rule->cfa.offset == 3 * sizeof(uint64_t);
}

// Code that runs a callee on another stack, as OCaml does with C, keeps its own in some register.
static bool may_have_left_its_stack(const struct frame_rule *rule)
{
	return rule->kind == RULE_OFFSET && rule->cfa.base < REGISTER_COUNT &&
	       rule->cfa.base != REGISTER_SP && rule->cfa.base != REGISTER_FP;
}

static void convert_frame(Dwarf_Frame *frame, int ra_column, bool is_signal, bool is_32_bit,
			  struct frame_rule *rule)
{
	struct operations kept;
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	kept.count = 0;
	kept.is_32_bit = is_32_bit;
	frame_rule_reset(rule, RULE_OFFSET);
	rule->flags = is_signal ? RULE_CALLER_INTERRUPTED | RULE_SWITCHES_STACK : 0;
	enum column column = convert_column(frame, ra_column, &kept, &rule->return_address);

	if (column == COLUMN_UNDEFINED) {
		frame_rule_reset(rule, RULE_STOP);
		return;
	}
	if (column == COLUMN_SAME)
		rule->return_address.base = rule->return_address.target;
	if (!is_32_bit && is_kernel_signal_frame(rule)) {
		frame_rule_reset(rule, RULE_SIGNAL);
		rule->flags = RULE_ENTERED_BY_RETURN;
		return;
	}
	if (dwarf_frame_cfa(frame, &ops, &count))
		count = 0;
	convert_expression(ops, count, &kept, &rule->cfa);
	convert_registers(frame, &kept, rule);
	// OCaml marks its functions that change stacks as signal frames, for debuggers' sake. Code
	// that is interrupted gets its scratch registers back too.
	if (rule->return_address.base == BASE_CFA && !frame_rule_location(rule, REGISTER_RESULT))
		rule->flags &= ~RULE_CALLER_INTERRUPTED;
	rule->operation_count = kept.count;
	memcpy(rule->locations + rule->location_count, kept.items,
	       kept.count * sizeof(*kept.items));
}

static bool ask_libdw(struct cfi *cfi, uint64_t elf_addr, struct frame_rule *rule, uint64_t *end)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	bool is_signal = false;
	Dwarf_Addr row_end = 0;

	if (dwarf_cfi_addrframe(cfi->table, elf_addr, &frame))
		return false;
	int ra_column = dwarf_frame_info(frame, NULL, &row_end, &is_signal);

	if (ra_column < 0 || number_of((uint64_t)ra_column, cfi->is_32_bit) == REGISTER_COUNT)
		return false;
	if (row_end > elf_addr)
		*end = MIN(*end, row_end);
	convert_frame(frame, ra_column, is_signal, cfi->is_32_bit, rule);
	return true;
}

static void enter_entry(struct cfi *cfi, uint64_t elf_addr)
{
	struct fde_program program;

	cfi->entry_exists =
		fde_index_find(cfi->index, elf_addr, &cfi->entry_start, &cfi->entry_end);
	cfi->plain.is_usable = false;
	if (cfi->entry_exists && !cfi->is_32_bit &&
	    fde_index_program(cfi->index, cfi->entry_start, cfi->entry_end, &program))
		plain_cfi_start(&cfi->plain, &program, cfi->entry_start);
}

bool cfi_find(struct cfi *cfi, uint64_t elf_addr, struct frame_rule *rule, uint64_t *end)
{
	if (elf_addr < cfi->entry_start || elf_addr >= cfi->entry_end)
		enter_entry(cfi, elf_addr);
	*end = MAX(cfi->entry_end, elf_addr + 1);
	if (!cfi->entry_exists || (!plain_cfi_find(&cfi->plain, elf_addr, rule, end) &&
				   !ask_libdw(cfi, elf_addr, rule, end)))
		return false;
	extend_frame_to_return_address(rule);
	rule->flags |=
		is_morestack(rule) || may_have_left_its_stack(rule) ? RULE_SWITCHES_STACK : 0;
	return true;
}

void cfi_gap_around(const struct cfi *cfi, uint64_t elf_addr, uint64_t *start, uint64_t *end)
{
	if (!cfi || fde_index_find(cfi->index, elf_addr, start, end)) {
		*start = 0;
		*end = UINT64_MAX;
	}
}

uint64_t cfi_covered_bytes(const struct cfi *cfi, uint64_t start, uint64_t end)
{
	uint64_t covered = 0;

	for (uint64_t addr = start, first, next; addr < end; addr = next) {
		bool has_entry = fde_index_find(cfi->index, addr, &first, &next);

		next = CLAMP(next, addr + 1, end);
		covered += has_entry ? next - addr : 0;
	}
	return covered;
}
