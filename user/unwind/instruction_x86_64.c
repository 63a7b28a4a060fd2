// Capstone decodes these.
#include "unwind/instruction.h"

#include "include/registers.h"

#ifdef SONDE_X86_64

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "os/capstone.h"

struct decoder {
	__typeof__(cs_open) *cs_open;
	__typeof__(cs_close) *cs_close;
	__typeof__(cs_option) *cs_option;
	__typeof__(cs_malloc) *cs_malloc;
	__typeof__(cs_free) *cs_free;
	__typeof__(cs_disasm_iter) *cs_disasm_iter;
	csh handle;
	cs_insn *decoded;
	uint8_t numbers[X86_REG_ENDING]; // DWARF's, for any part of a general register
};

static void number_registers(struct decoder *decoder)
{
#define LETTERED(x)                                                                                \
	{                                                                                          \
		X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H   \
	}
#define NAMED(x)                                                                                   \
	{                                                                                          \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                            \
	}
#define NUMBERED(n)                                                                                \
	{                                                                                          \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                    \
	}
	static const x86_reg parts[REAL_REGISTER_COUNT][5] = {
		LETTERED(A),  LETTERED(D),  LETTERED(C),  LETTERED(B),	NAMED(SI),    NAMED(DI),
		NAMED(BP),    NAMED(SP),    NUMBERED(8),  NUMBERED(9),	NUMBERED(10), NUMBERED(11),
		NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
	};

	memset(decoder->numbers, NO_REGISTER, sizeof(decoder->numbers));
	for (uint8_t number = 0; number < REAL_REGISTER_COUNT; number++) {
		for (size_t i = 0; i < ARRAY_LEN(parts[number]) && parts[number][i]; i++)
			decoder->numbers[parts[number][i]] = number;
	}
}

struct decoder *decoder_create(void)
{
	struct decoder *decoder = NEW(struct decoder);

	if (!LOAD_CAPSTONE(*decoder, cs_open) || !LOAD_CAPSTONE(*decoder, cs_close) ||
	    !LOAD_CAPSTONE(*decoder, cs_option) || !LOAD_CAPSTONE(*decoder, cs_malloc) ||
	    !LOAD_CAPSTONE(*decoder, cs_free) || !LOAD_CAPSTONE(*decoder, cs_disasm_iter) ||
	    decoder->cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle)) {
		free(decoder);
		return NULL;
	}
	decoder->cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = decoder->cs_malloc(decoder->handle);
	number_registers(decoder);
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	decoder->cs_free(decoder->decoded, 1);
	decoder->cs_close(&decoder->handle);
	free(decoder);
}

static uint8_t number_of_name(const struct decoder *decoder, unsigned name)
{
	return name < ARRAY_LEN(decoder->numbers) ? decoder->numbers[name] : NO_REGISTER;
}

// An operand, as far as unwinding tells one from another.
struct operand {
	uint8_t number; // if it is a general register or a part of one
	uint8_t base;	// if it is memory at a constant offset from one
	bool is_word;
	bool is_constant;
	bool is_at_fixed_address;
	int64_t value; // the constant, or the offset
};

static struct operand read_operand(const struct decoder *decoder, size_t index)
{
	const cs_x86 *detail = &decoder->decoded->detail->x86;
	const cs_x86_op *from = &detail->operands[index];
	struct operand out = { .number = NO_REGISTER, .base = NO_REGISTER };

	if (index >= detail->op_count)
		return out;
	out.is_word = from->size == sizeof(uint64_t);
	if (from->type == X86_OP_REG) {
		out.number = number_of_name(decoder, from->reg);
	} else if (from->type == X86_OP_IMM) {
		out.is_constant = true;
		out.value = from->imm;
	} else if (from->type == X86_OP_MEM && !from->mem.index && !from->mem.segment) {
		out.base = number_of_name(decoder, from->mem.base);
		out.is_at_fixed_address = from->mem.base == X86_REG_RIP;
		out.value = from->mem.disp;
	}
	return out;
}

static void set(struct instruction *out, enum instruction_kind kind, uint8_t number, int64_t amount)
{
	out->kind = (uint8_t)kind;
	out->number = number;
	out->amount = (int32_t)amount;
}

// For to = from + amount.
static void classify_sum(uint8_t to, uint8_t from, int64_t amount, struct instruction *out)
{
	if (to == REGISTER_SP && from == REGISTER_SP)
		set(out, INSTRUCTION_ADJUST_SP, NO_REGISTER, amount);
	else if (to == REGISTER_SP && from != NO_REGISTER)
		set(out, INSTRUCTION_SET_SP, from, amount);
	else if (from == REGISTER_SP && to != NO_REGISTER)
		set(out, INSTRUCTION_COPY_SP, to, amount);
}

static void classify_move(struct operand to, struct operand from, struct instruction *out)
{
	if (!to.is_word)
		return;
	if (to.base == REGISTER_SP && from.number != NO_REGISTER)
		set(out, INSTRUCTION_SAVE, from.number, to.value);
	else if (from.base == REGISTER_SP && to.number != NO_REGISTER)
		set(out, INSTRUCTION_RESTORE, to.number, from.value);
	else
		classify_sum(to.number, from.number, 0, out);
}

static void classify_arithmetic(unsigned id, struct operand to, struct operand from,
				struct instruction *out)
{
	if (id == X86_INS_XOR && to.number == REGISTER_FP && from.number == REGISTER_FP)
		out->kind = INSTRUCTION_CLEAR_FP;
	else if ((id == X86_INS_ADD || id == X86_INS_SUB) && to.is_word && from.is_constant)
		classify_sum(to.number, to.number, id == X86_INS_ADD ? from.value : -from.value,
			     out);
	else if (id == X86_INS_LEA && to.is_word)
		classify_sum(to.number, from.base, from.value, out);
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
	return memchr(decoded->detail->groups, group, decoded->detail->groups_count) != NULL;
}

static void classify(const cs_insn *decoded, struct operand first, struct operand second,
		     struct instruction *out)
{
	out->target = first.is_constant ? (uint64_t)first.value : 0;
	switch (decoded->id) {
	case X86_INS_NOP:
		out->kind = INSTRUCTION_PADDING;
		break;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		set(out, INSTRUCTION_PUSH, first.number, sizeof(uint64_t));
		break;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		set(out, INSTRUCTION_POP, first.number, sizeof(uint64_t));
		break;
	case X86_INS_MOV:
		classify_move(first, second, out);
		break;
	case X86_INS_LEAVE:
		out->kind = INSTRUCTION_LEAVE;
		break;
	case X86_INS_CALL:
		out->kind = INSTRUCTION_CALL;
		break;
	case X86_INS_JMP:
		if (out->target)
			out->kind = INSTRUCTION_JUMP;
		else
			out->kind = first.is_at_fixed_address ? INSTRUCTION_JUMP_IMPORTED
							      : INSTRUCTION_JUMP_COMPUTED;
		break;
	case X86_INS_RET:
		out->kind = INSTRUCTION_RETURN;
		break;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
		out->kind = INSTRUCTION_TRAP;
		break;
	case X86_INS_ENTER:
		out->kind = INSTRUCTION_INVALID;
		break;
	default:
		if (out->target && (is_in_group(decoded, CS_GRP_JUMP) ||
				    is_in_group(decoded, CS_GRP_BRANCH_RELATIVE)))
			out->kind = INSTRUCTION_BRANCH;
		else
			classify_arithmetic(decoded->id, first, second, out);
	}
}

static uint32_t bit_of(const struct decoder *decoder, unsigned name)
{
	uint8_t number = number_of_name(decoder, name);

	return number == NO_REGISTER ? 0 : 1U << number;
}

static uint32_t find_written(const struct decoder *decoder)
{
	const cs_detail *detail = decoder->decoded->detail;
	unsigned id = decoder->decoded->id;
	uint32_t written = 0;

	// Capstone says of some forms of these that they write.
	if (id == X86_INS_TEST || id == X86_INS_CMP || id == X86_INS_PUSH)
		return 0;
	for (size_t i = 0; i < detail->regs_write_count; i++)
		written |= bit_of(decoder, detail->regs_write[i]) & ~(1U << REGISTER_SP);
	for (size_t i = 0; i < detail->x86.op_count; i++) {
		const cs_x86_op *operand = &detail->x86.operands[i];

		if (operand->type == X86_OP_REG && (operand->access & CS_AC_WRITE))
			written |= bit_of(decoder, operand->reg);
	}
	return written;
}

static void skip_operands(struct cursor *code)
{
	uint8_t operands = CURSOR_READ(code, uint8_t);
	uint8_t mode = operands >> 6;
	uint8_t base = (mode != 3 && operands % 8 == 4 ? CURSOR_READ(code, uint8_t) : operands) % 8;

	if (mode == 1)
		cursor_take(code, 1);
	else if (mode == 2 || (mode == 0 && base == 5))
		cursor_take(code, 4);
}

// Takes the prefix of a vector instruction. Returns its table of opcodes, or 0.
static uint8_t read_vector_prefix(struct cursor *code)
{
	uint8_t prefix = CURSOR_READ(code, uint8_t);
	uint8_t table = CURSOR_READ(code, uint8_t) & (prefix == 0x62 ? 0x0f : 0x1f);

	if (prefix == 0xc5)
		return 1;
	cursor_take(code, prefix == 0xc4 ? 1 : 2);
	return (prefix == 0xc4 && table <= 3) || (prefix == 0x62 && table <= 6 && table != 4)
		       ? table
		       : 0;
}

// Capstone lacks one of AMD's prefetches and many vector instructions. Their encoding tells their
// size, and those that write a general register are old enough for Capstone. Otherwise returns 0.
static uint8_t size_of_unknown(const uint8_t *bytes, size_t size)
{
	static const uint8_t end_in_constant[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	struct cursor code = cursor_over(bytes, size);
	size_t rex_bytes = size && bytes[0] >> 4 == 4;

	if (size >= rex_bytes + 2 && !memcmp(bytes + rex_bytes, "\x0f\x0d", 2)) {
		cursor_take(&code, rex_bytes + 2);
		skip_operands(&code);
	} else {
		uint8_t table = read_vector_prefix(&code);
		uint8_t opcode = CURSOR_READ(&code, uint8_t);

		if (!table)
			return 0;
		skip_operands(&code);
		cursor_take(&code, table == 3 || (table == 1 && memchr(end_in_constant, opcode,
								       sizeof(end_in_constant))));
	}
	return code.failed ? 0 : (uint8_t)(size - code.left);
}

struct instruction decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size,
				uint64_t elf_addr)
{
	struct instruction out = { .kind = INSTRUCTION_PLAIN,
				   .number = NO_REGISTER,
				   .second = NO_REGISTER };

	if (!decoder->cs_disasm_iter(decoder->handle, &bytes, &size, &elf_addr, decoder->decoded)) {
		out.size = size_of_unknown(bytes, size);
		out.kind = out.size ? INSTRUCTION_PLAIN : INSTRUCTION_INVALID;
		out.size = out.size ?: 1;
		return out;
	}
	out.size = (uint8_t)decoder->decoded->size;
	out.is_landing = decoder->decoded->id == X86_INS_ENDBR64;
	out.written = find_written(decoder);
	classify(decoder->decoded, read_operand(decoder, 0), read_operand(decoder, 1), &out);
	return out;
}

#endif
