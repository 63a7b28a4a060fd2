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
	uint64_t entry_start; // the last range that the index gave
	uint64_t entry_end;
	bool entry_exists;
	struct plain_cfi plain; // in that entry
};

// The operations of the rule that is being converted.
struct operations {
	struct operation items[MAX_OPERATIONS];
	uint8_t count;
};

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
	} else if (!section_load(file, debug_frame, &cfi->section, NULL)) {
		cfi->elf = section_set_open(elf_file_header(file)->e_machine, &debug_frame,
					    &cfi->section, 1);
		cfi->dwarf = cfi->elf ? dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL) : NULL;
		cfi->table = dwarf_getcfi(cfi->dwarf);
	}
	if (!cfi->table) {
		cfi_destroy(cfi);
		return NULL;
	}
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

static bool convert_operation(const Dwarf_Op *op, struct operation *out)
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
	out->register_number = (uint16_t)number;
	out->operand = (int32_t)operand;
	return number < REGISTER_COUNT && out->operand == operand;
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
		location->in_memory = false;
		location->base =
			ops->number < REGISTER_COUNT ? (uint8_t)ops->number : BASE_UNDEFINED;
		return;
	}
	if (!count || count > (size_t)MAX_OPERATIONS - kept->count)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!convert_operation(&ops[i], &steps[i]))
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

static inline enum column convert_column(Dwarf_Frame *frame, int number, struct operations *kept,
					 struct register_location *location)
{
	Dwarf_Op room[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	*location = (struct register_location){ .target = (uint8_t)number, .base = BASE_UNDEFINED };
	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return COLUMN_LOCATION;
	if (!count)
		return ops ? COLUMN_UNDEFINED : COLUMN_SAME;
	location->in_memory = true;
	convert_expression(ops, count, kept, location);
	return COLUMN_LOCATION;
}

static void convert_registers(Dwarf_Frame *frame, struct operations *kept, struct frame_rule *rule)
{
	for (uint64_t wanted = ALL_REGISTERS; wanted; wanted &= wanted - 1) {
		int number = __builtin_ctzll(wanted);
		struct register_location location;

		// libdw calls most registers undefined where a table is silent about them, so an
		// undefined one is taken to be unchanged.
		if (convert_column(frame, number, kept, &location) != COLUMN_LOCATION)
			continue;
		if (number == REGISTER_SP) {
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

static void convert_frame(Dwarf_Frame *frame, int ra_column, bool is_signal,
			  struct frame_rule *rule)
{
	struct operations kept;
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	kept.count = 0;
	frame_rule_reset(rule, RULE_OFFSET);
	rule->flags = is_signal ? RULE_CALLER_INTERRUPTED | RULE_SWITCHES_STACK : 0;
	enum column column = convert_column(frame, ra_column, &kept, &rule->return_address);

	if (column == COLUMN_UNDEFINED) {
		frame_rule_reset(rule, RULE_STOP);
		return;
	}
	if (column == COLUMN_SAME)
		rule->return_address.base = (uint8_t)ra_column;
	if (is_kernel_signal_frame(rule)) {
		frame_rule_reset(rule, RULE_SIGNAL);
		rule->flags = RULE_ENTERED_BY_RETURN;
		return;
	}
	if (dwarf_frame_cfa(frame, &ops, &count))
		count = 0;
	convert_expression(ops, count, &kept, &rule->cfa);
	convert_registers(frame, &kept, rule);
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

	if (ra_column < 0 || ra_column >= REGISTER_COUNT)
		return false;
	if (row_end > elf_addr)
		*end = MIN(*end, row_end);
	convert_frame(frame, ra_column, is_signal, rule);
	return true;
}

static void enter_entry(struct cfi *cfi, uint64_t elf_addr)
{
	struct fde_program program;

	cfi->entry_exists =
		fde_index_find(cfi->index, elf_addr, &cfi->entry_start, &cfi->entry_end);
	cfi->plain.is_usable = false;
	if (cfi->entry_exists &&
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
	rule->flags |= is_morestack(rule) ? RULE_SWITCHES_STACK : 0;
	return true;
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
