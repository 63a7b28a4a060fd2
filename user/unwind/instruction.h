// What one instruction does to the stack and to the flow of control.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_REGISTER 0xff

enum instruction_kind {
	INSTRUCTION_INVALID,
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING,
	// In these four, `number` is NO_REGISTER for a value that unwinding does not follow.
	INSTRUCTION_PUSH,      // sp -= amount, and `number` goes there
	INSTRUCTION_POP,       // the reverse
	INSTRUCTION_SAVE,      // `number` goes to sp + amount
	INSTRUCTION_RESTORE,   // the reverse
	INSTRUCTION_ADJUST_SP, // sp += amount
	INSTRUCTION_SET_SP,    // sp = number + amount
	INSTRUCTION_COPY_SP,   // number = sp + amount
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
	uint8_t second;	  // a register that goes with `number`, one word higher
	uint32_t written; // a REGISTER_BIT for each; sp only if it is an operand
	int32_t amount;
	bool is_landing; // it only marks a place to which a computed call or jump may lead
	uint64_t target;
};

struct decoder;

// May load a library, so it comes before the sandbox. NULL if that is not installed.
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

struct instruction decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size,
				uint64_t elf_addr);
