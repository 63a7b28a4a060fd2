// Capstone decodes these.
#include "unwind/instruction.h"

#include "include/registers.h"

#ifdef SONDE_X86_64

#include <capstone/capstone.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "os/optional_library.h"

// Capstone has megabytes of relocations, so only the process that needs it loads it.
#ifdef SONDE_STATIC
#define LOAD(table, name) (((table).name = name) != NULL)
#else
#define QUOTED(text) #text
#define LIBRARY_OF(version) "libcapstone.so." QUOTED(version)
#define LOAD(table, name) LOAD_OPTIONAL(table, LIBRARY_OF(CS_API_MAJOR), name)
#endif

// DWARF's numbers.
enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R12 = 12,
};

struct decoder {
	__typeof__(cs_open) *cs_open;
	__typeof__(cs_close) *cs_close;
	__typeof__(cs_option) *cs_option;
	__typeof__(cs_malloc) *cs_malloc;
	__typeof__(cs_free) *cs_free;
	__typeof__(cs_disasm_iter) *cs_disasm_iter;
	csh handle;
	cs_insn *decoded;
};

struct decoder *decoder_create(void)
{
	struct decoder *decoder = NEW(struct decoder);

	if (!LOAD(*decoder, cs_open) || !LOAD(*decoder, cs_close) || !LOAD(*decoder, cs_option) ||
	    !LOAD(*decoder, cs_malloc) || !LOAD(*decoder, cs_free) ||
	    !LOAD(*decoder, cs_disasm_iter) ||
	    decoder->cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle)) {
		free(decoder);
		return NULL;
	}
	decoder->cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = decoder->cs_malloc(decoder->handle);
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

// For any part of a register that unwinding follows.
static uint8_t number_of(const cs_x86_op *operand)
{
	static const struct {
		uint8_t number;
		x86_reg parts[5];
	} registers[] = {
		{ RBX, { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH } },
		{ RBP, { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL } },
		{ RSP, { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL } },
		{ R12, { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B } },
		{ R12 + 1, { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B } },
		{ R12 + 2, { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B } },
		{ R12 + 3, { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B } },
	};

	for (size_t i = 0; operand->type == X86_OP_REG && i < ARRAY_LEN(registers); i++) {
		for (size_t part = 0; part < ARRAY_LEN(registers[i].parts); part++) {
			if (registers[i].parts[part] == operand->reg)
				return registers[i].number;
		}
	}
	return NO_REGISTER;
}

static bool is_offset_from(const cs_x86_op *operand, x86_reg base)
{
	return operand->type == X86_OP_MEM && operand->mem.base == base && !operand->mem.index &&
	       !operand->mem.segment;
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

static void set(struct instruction *out, enum instruction_kind kind, uint8_t number, int64_t amount)
{
	out->kind = (uint8_t)kind;
	out->number = number;
	out->amount = (int32_t)amount;
}

static void classify_move(const cs_x86_op *to, const cs_x86_op *from, struct instruction *out)
{
	if (to->size != sizeof(uint64_t))
		return;
	if (is_register(to, X86_REG_RSP) && is_register(from, X86_REG_RBP))
		set(out, INSTRUCTION_SP_FROM_FP, NO_REGISTER, 0);
	else if (to->type == X86_OP_REG && is_register(from, X86_REG_RSP))
		set(out, INSTRUCTION_COPY_SP, number_of(to), 0);
	else if (is_offset_from(to, X86_REG_RSP) && number_of(from) != NO_REGISTER)
		set(out, INSTRUCTION_SAVE, number_of(from), to->mem.disp);
	else if (is_offset_from(from, X86_REG_RSP) && number_of(to) != NO_REGISTER &&
		 number_of(to) != RSP)
		set(out, INSTRUCTION_RESTORE, number_of(to), from->mem.disp);
}

static void classify_arithmetic(unsigned id, const cs_x86_op *to, const cs_x86_op *from,
				struct instruction *out)
{
	if (id == X86_INS_XOR && number_of(to) == RBP && number_of(from) == RBP)
		out->kind = INSTRUCTION_CLEAR_FP;
	if (!is_register(to, X86_REG_RSP))
		return;
	if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM)
		set(out, INSTRUCTION_ADJUST_SP, NO_REGISTER,
		    id == X86_INS_ADD ? from->imm : -from->imm);
	else if (id == X86_INS_LEA && is_offset_from(from, X86_REG_RSP))
		set(out, INSTRUCTION_ADJUST_SP, NO_REGISTER, from->mem.disp);
	else if (id == X86_INS_LEA && is_offset_from(from, X86_REG_RBP))
		set(out, INSTRUCTION_SP_FROM_FP, NO_REGISTER, from->mem.disp);
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
	return memchr(decoded->detail->groups, group, decoded->detail->groups_count) != NULL;
}

static void classify(const cs_insn *decoded, const cs_x86_op *first, const cs_x86_op *second,
		     struct instruction *out)
{
	out->target = first->type == X86_OP_IMM ? (uint64_t)first->imm : 0;
	switch (decoded->id) {
	case X86_INS_NOP:
		out->kind = INSTRUCTION_PADDING;
		break;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		set(out, INSTRUCTION_PUSH, number_of(first), sizeof(uint64_t));
		break;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		set(out, INSTRUCTION_POP, number_of(first), sizeof(uint64_t));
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
			out->kind = is_offset_from(first, X86_REG_RIP) ? INSTRUCTION_JUMP_IMPORTED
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

struct instruction decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size,
				uint64_t elf_addr)
{
	static const cs_x86_op absent = { .type = X86_OP_INVALID };
	struct instruction out = {
		.kind = INSTRUCTION_INVALID, .size = 1, .number = NO_REGISTER, .second = NO_REGISTER
	};

	if (!decoder->cs_disasm_iter(decoder->handle, &bytes, &size, &elf_addr, decoder->decoded))
		return out;
	const cs_x86 *detail = &decoder->decoded->detail->x86;
	unsigned id = decoder->decoded->id;
	// Capstone says of some forms of these that they write.
	bool only_reads = id == X86_INS_TEST || id == X86_INS_CMP || id == X86_INS_PUSH;

	out.kind = INSTRUCTION_PLAIN;
	out.size = (uint8_t)decoder->decoded->size;
	out.is_landing = id == X86_INS_ENDBR64;
	for (size_t i = 0; i < detail->op_count && !only_reads; i++) {
		uint8_t number = number_of(&detail->operands[i]);

		if (number != NO_REGISTER && (detail->operands[i].access & CS_AC_WRITE))
			out.written |= 1U << number;
	}
	classify(decoder->decoded, detail->op_count ? &detail->operands[0] : &absent,
		 detail->op_count > 1 ? &detail->operands[1] : &absent, &out);
	return out;
}

#endif
