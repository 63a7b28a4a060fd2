// A rule in full: how to get every register of a frame's caller. The kernel's rules (see
// include/rules.h) are the short form of these.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "include/registers.h"
#include "include/rules.h"

// In place of a register's number.
enum {
	BASE_CFA = REGISTER_COUNT,
	BASE_EXPRESSION, // `offset` is then the first of `operation_count` operations
	BASE_UNDEFINED,
};

// A value: base + offset, then the word at that address if `in_memory`, then + addend.
struct recipe {
	uint8_t target; // the register that gets it
	uint8_t base;
	uint8_t in_memory;
	uint8_t operation_count;
	int32_t offset;
	int32_t addend;
};

// A step of a DWARF expression. All ways to name a register are DW_OP_bregx, and all constants
// DW_OP_consts.
struct operation {
	uint16_t code;
	uint16_t register_number;
	int32_t operand;
};

#define MAX_OPERATIONS 64

// Only the first frame_rule_size() bytes exist of one that is in a page.
struct frame_rule {
	uint8_t kind; // RULE_STOP, RULE_FRAME_POINTER, RULE_SIGNAL, or RULE_OFFSET for any other
	uint8_t end;  // for RULE_STOP
	uint8_t recipe_count;
	uint8_t operation_count;
	uint32_t flags; // enum rule_flag
	struct recipe cfa;
	struct recipe return_address;
	// The recipes and then the operations. Without a recipe, the stack pointer becomes the CFA
	// and any other register is unchanged. Hand-written code relies on that even for scratch
	// ones.
	struct recipe recipes[REGISTER_COUNT + MAX_OPERATIONS];
};

// Leaves a rule of that kind with no recipes. For RULE_STOP the stack is complete.
static inline void frame_rule_reset(struct frame_rule *rule, enum rule_kind kind)
{
	memset(rule, 0, offsetof(struct frame_rule, recipes));
	rule->kind = (uint8_t)kind;
}

static inline size_t frame_rule_size(const struct frame_rule *rule)
{
	return offsetof(struct frame_rule, recipes) + rule->recipe_count * sizeof(struct recipe) +
	       rule->operation_count * sizeof(struct operation);
}

static inline const struct operation *frame_rule_operations(const struct frame_rule *rule)
{
	return (const struct operation *)(rule->recipes + rule->recipe_count);
}

// Makes the rule's CFA that of RULE_GOROUTINE. It must have all its recipes, and no operations.
void frame_rule_set_goroutine_cfa(struct frame_rule *rule, int32_t depth_slot, int32_t addend);

// Whether `size` untrusted bytes begin with a rule that is safe to use.
bool frame_rule_is_valid(const struct frame_rule *rule, size_t size);
// RULE_COPY if the rule is too rich for the kernel.
struct rule frame_rule_shorten(const struct frame_rule *rule);

// Takes rules for ranges of ELF addresses. A later one replaces an earlier.
struct rule_sink {
	void (*set)(void *context, uint64_t start, uint64_t end, const struct frame_rule *rule);
	void *context;
};
