// Instructions here have one width, and the few that matter are told by a mask each.
#include "unwind/instruction.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "include/registers.h"

#ifdef SONDE_ARM64

struct decoder {
	char unused;
};

struct decoder *decoder_create(void)
{
	return NEW(struct decoder);
}

void decoder_destroy(struct decoder *decoder)
{
	free(decoder);
}

static uint32_t field(uint32_t word, int first, int count)
{
	return word >> first & ((1U << count) - 1);
}

static int32_t signed_field(uint32_t word, int first, int count)
{
	return (int32_t)(word << (32 - first - count)) >> (32 - count);
}

static bool decode_flow(uint32_t word, uint64_t elf_addr, struct instruction *out)
{
	static const struct {
		uint32_t mask;
		uint32_t value;
		enum instruction_kind kind;
		int distance_first;
		int distance_bits;
	} forms[] = {
		{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 26 },	     // b
		{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, 0, 26 },	     // bl
		{ 0xff000000, 0x54000000, INSTRUCTION_BRANCH, 5, 19 },	     // b.cond
		{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 5, 19 },	     // cbz, cbnz
		{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 5, 14 },	     // tbz, tbnz
		{ 0xffffffdf, 0xd61f0200, INSTRUCTION_JUMP_IMPORTED, 0, 0 }, // br x16, br x17
		{ 0xfefff000, 0xd61f0000, INSTRUCTION_JUMP_COMPUTED, 0, 0 }, // br, signed or not
		{ 0xfefff000, 0xd63f0000, INSTRUCTION_CALL, 0, 0 },	     // blr
		{ 0xfffff000, 0xd65f0000, INSTRUCTION_RETURN, 0, 0 },
		{ 0xffe0001f, 0xd4200000, INSTRUCTION_TRAP, 0, 0 }, // brk
		{ 0xffff0000, 0x00000000, INSTRUCTION_TRAP, 0, 0 }, // udf
		{ 0xffffffff, 0xd503201f, INSTRUCTION_PADDING, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		if ((word & forms[i].mask) != forms[i].value)
			continue;
		out->kind = (uint8_t)forms[i].kind;
		out->written = out->kind == INSTRUCTION_CALL ? REGISTER_BIT(REGISTER_RA) : 0;
		if (forms[i].distance_bits)
			out->target =
				elf_addr + 4 * (uint64_t)signed_field(word, forms[i].distance_first,
								      forms[i].distance_bits);
		return true;
	}
	return false;
}

// In these fields 31 is the zero register.
static uint8_t data_register(uint32_t word, int first)
{
	return field(word, first, 5) == 31 ? NO_REGISTER : (uint8_t)field(word, first, 5);
}

// Loads and stores of one or two registers, at the stack pointer.
static bool decode_transfer(uint32_t word, struct instruction *out)
{
	enum {
		AFTER = 1,
		OFFSET,
		BEFORE
	} indexing = OFFSET;
	bool is_pair = (word & 0x3a000000) == 0x28000000 && field(word, 23, 2);
	bool is_load = field(word, 22, 1);
	bool is_vector = field(word, 26, 1);
	int32_t offset;

	if (field(word, 5, 5) != REGISTER_SP)
		return false;
	if (is_pair) {
		indexing = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (4 << (field(word, 30, 2) >> !is_vector));
	} else if ((word & 0x3b200400) == 0x38000400) {
		indexing = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
	} else if ((word & 0xff800000) == 0xf9000000) {
		offset = (int32_t)field(word, 10, 12) * 8;
	} else {
		return false;
	}
	if (!is_vector && field(word, 30, 2) == (is_pair ? 2 : 3)) {
		out->number = data_register(word, 0);
		out->second = is_pair ? data_register(word, 10) : NO_REGISTER;
	}
	out->amount = indexing == BEFORE && !is_load ? -offset : offset;
	if (indexing == OFFSET)
		out->kind = is_load ? INSTRUCTION_RESTORE : INSTRUCTION_SAVE;
	else if (indexing == (is_load ? AFTER : BEFORE))
		out->kind = is_load ? INSTRUCTION_POP : INSTRUCTION_PUSH;
	else
		out->kind = INSTRUCTION_ADJUST_SP;
	return true;
}

static void decode_arithmetic(uint32_t word, struct instruction *out)
{
	uint32_t to = field(word, 0, 5);
	uint32_t from = field(word, 5, 5);
	bool adds_constant = (word & 0xbf800000) == 0x91000000;
	// Only in these can 31 be the stack pointer: add and sub with a register, and `and`.
	bool may_set_sp = adds_constant || (word & 0xbfe00000) == 0x8b200000 ||
			  (word & 0xff800000) == 0x92000000;
	int32_t constant = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));

	if ((word & 0x1c000000) != 0x10000000 && (word & 0x0e000000) != 0x0a000000)
		return;
	out->written = to != REGISTER_SP || may_set_sp ? 1U << to : 0;
	if (!adds_constant)
		return;
	out->amount = field(word, 30, 1) ? -constant : constant;
	if (from == REGISTER_SP)
		out->kind = to == REGISTER_SP ? INSTRUCTION_ADJUST_SP : INSTRUCTION_COPY_SP;
	else if (to == REGISTER_SP)
		out->kind = INSTRUCTION_SET_SP;
	out->number = (uint8_t)(out->kind == INSTRUCTION_SET_SP ? from : to);
}

struct instruction decoder_read(__attribute__((unused)) struct decoder *decoder,
				const uint8_t *bytes, size_t size, uint64_t elf_addr)
{
	struct instruction out = { .size = 4, .number = NO_REGISTER, .second = NO_REGISTER };
	uint32_t word;

	if (size < sizeof(word) || elf_addr % sizeof(word)) {
		out.size = 1;
		return out;
	}
	memcpy(&word, bytes, sizeof(word));
	out.kind = INSTRUCTION_PLAIN;
	if (!decode_flow(word, elf_addr, &out) && !decode_transfer(word, &out))
		decode_arithmetic(word, &out);
	return out;
}

#endif
