// What one x86-64 instruction does to the stack and to the flow of control. Capstone decodes it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_REGISTER 0xff

enum instruction_kind {
	INSTRUCTION_INVALID,
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING,
	INSTRUCTION_PUSH,	// `number`, or something else if that is NO_REGISTER
	INSTRUCTION_POP,	// likewise
	INSTRUCTION_SAVE,	// `number` at sp + amount
	INSTRUCTION_RESTORE,	// `number` from there
	INSTRUCTION_ADJUST_SP,	// sp += amount
	INSTRUCTION_SP_FROM_FP, // sp = fp + amount
	INSTRUCTION_COPY_SP,	// to `number`
	INSTRUCTION_CLEAR_FP,
	INSTRUCTION_LEAVE,
	INSTRUCTION_CALL, // `target`, or 0 if that is computed
	INSTRUCTION_BRANCH,
	INSTRUCTION_JUMP,
	INSTRUCTION_JUMP_COMPUTED,
	INSTRUCTION_JUMP_IMPORTED, // through a word at a fixed address
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP,
};

struct instruction {
	uint8_t kind;
	uint8_t size;
	uint8_t number;
	uint16_t written; // a REGISTER_BIT for each that callees must save, and for sp
	int32_t amount;
	uint64_t target;
};

struct decoder;

// Loads the library, so it comes before the sandbox. NULL if that is not installed.
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

// An invalid one has a size of 1.
struct instruction decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size,
				uint64_t elf_addr);
