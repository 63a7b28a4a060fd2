#include "unwind/plain_cfi.h"

#include <dwarf.h>

#include "base/numbers.h"
#include "unwind/arch.h"

// DW_CFA_advance_loc, DW_CFA_offset and DW_CFA_restore have their first operand in these bits.
#define OPERAND_MASK 0x3f

static uint64_t read_number(struct cursor *code)
{
	return cursor_leb128(code, false);
}

static bool save(struct plain_cfi *cfi, uint64_t number, uint64_t factored_offset)
{
	int64_t offset = (int64_t)(factored_offset * (uint64_t)cfi->program.data_alignment);

	if (number < REGISTER_COUNT) {
		cfi->row.saved |= REGISTER_BIT(number);
		cfi->row.slots[number] = (int32_t)offset;
	}
	return offset == (int32_t)offset && number != REGISTER_SP;
}

static void restore(struct plain_cfi *cfi, uint64_t number)
{
	if (number >= REGISTER_COUNT)
		return;
	cfi->row.saved &= ~REGISTER_BIT(number);
	cfi->row.saved |= cfi->initial.saved & REGISTER_BIT(number);
	cfi->row.slots[number] = cfi->initial.slots[number];
}

// Runs one instruction. False if it is left to libdw. An instruction that ends the row sets
// `*advance`.
static bool follow(struct plain_cfi *cfi, struct cursor *code, uint64_t *advance)
{
	uint8_t opcode = CURSOR_READ(code, uint8_t);
	struct plain_row *row = &cfi->row;

	switch (opcode & ~OPERAND_MASK ?: opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		*advance = opcode & OPERAND_MASK;
		return true;
	case DW_CFA_advance_loc1:
		*advance = CURSOR_READ(code, uint8_t);
		return true;
	case DW_CFA_advance_loc2:
		*advance = CURSOR_READ(code, uint16_t);
		return true;
	case DW_CFA_def_cfa:
		row->cfa_register = read_number(code);
		// fall through
	case DW_CFA_def_cfa_offset:
		row->cfa_offset = (int64_t)read_number(code);
		return true;
	case DW_CFA_def_cfa_register:
		row->cfa_register = read_number(code);
		return true;
	case DW_CFA_offset:
		return save(cfi, opcode & OPERAND_MASK, read_number(code));
	case DW_CFA_restore:
		restore(cfi, opcode & OPERAND_MASK);
		return true;
	case DW_CFA_remember_state:
		if (cfi->remembered_count == ARRAY_LEN(cfi->remembered))
			return false;
		cfi->remembered[cfi->remembered_count++] = *row;
		return true;
	case DW_CFA_restore_state:
		if (!cfi->remembered_count)
			return false;
		*row = cfi->remembered[--cfi->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		read_number(code);
		return true;
	default:
		return false;
	}
}

// Returns the size of the row that the next instructions describe, or 0 if it is the last.
static uint64_t follow_row(struct plain_cfi *cfi, struct cursor *code)
{
	uint64_t advance = 0;

	while (cfi->is_usable && code->left && !advance)
		cfi->is_usable = follow(cfi, code, &advance) && !code->failed;
	return advance * cfi->program.code_alignment;
}

void plain_cfi_start(struct plain_cfi *cfi, const struct fde_program *program, uint64_t elf_addr)
{
	cfi->is_usable = !program->is_signal_frame && program->return_column == REGISTER_RA &&
			 program->code_alignment && program->code_alignment <= sizeof(uint64_t);
	cfi->program = *program;
	cfi->start = cfi->end = elf_addr;
	cfi->row = cfi->initial = (struct plain_row){ .cfa_register = REGISTER_COUNT };
	cfi->remembered_count = 0;
	if (follow_row(cfi, &cfi->program.initial))
		cfi->is_usable = false;
	cfi->initial = cfi->row;
}

static bool make_rule(const struct plain_row *row, struct frame_rule *rule)
{
	bool saves_return_address = row->saved & REGISTER_BIT(REGISTER_RA);

	if (row->cfa_register >= REGISTER_COUNT || row->cfa_offset != (int32_t)row->cfa_offset ||
	    (CALL_PUSHES_BYTES && !saves_return_address))
		return false;
	frame_rule_reset(rule, RULE_OFFSET);
	rule->cfa = (struct register_location){ .base = (uint8_t)row->cfa_register,
						.offset = (int32_t)row->cfa_offset };
	rule->return_address = (struct register_location){ REGISTER_RA, .base = REGISTER_RA };
	if (saves_return_address)
		rule->return_address = location_in_slot(REGISTER_RA, row->slots[REGISTER_RA]);
	for (uint64_t saved = row->saved & ALL_REGISTERS; saved; saved &= saved - 1) {
		int number = __builtin_ctzll(saved);

		rule->locations[rule->location_count++] =
			location_in_slot(number, row->slots[number]);
	}
	return true;
}

bool plain_cfi_find(struct plain_cfi *cfi, uint64_t elf_addr, struct frame_rule *rule,
		    uint64_t *end)
{
	while (cfi->is_usable && cfi->end <= elf_addr && cfi->end != UINT64_MAX) {
		uint64_t size = follow_row(cfi, &cfi->program.own);

		cfi->start = cfi->end;
		cfi->end = size ? cfi->start + size : UINT64_MAX;
	}
	if (!cfi->is_usable || elf_addr < cfi->start || !make_rule(&cfi->row, rule))
		return false;
	*end = MIN(*end, cfi->end);
	return true;
}
