// A full rule: how to get every register of a frame's caller. The kernel's rules (see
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

// Where a register of the caller is: base + offset, then the word at that address if `in_memory`,
// then + addend.
struct register_location {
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

// A rule in a page has only its first frame_rule_size() bytes.
struct frame_rule {
	// RULE_STOP, RULE_FRAME_POINTER, RULE_SIGNAL, RULE_GOROUTINE, or RULE_OFFSET for any other.
	uint8_t kind;
	uint8_t end; // for RULE_STOP
	uint8_t location_count;
	uint8_t operation_count;
	uint32_t flags; // enum rule_flag
	struct register_location cfa;
	struct register_location return_address;
	// The locations and then the operations. Without a location, the stack pointer becomes the
	// CFA and any other register is unchanged. Hand-written code relies on that even for
	// scratch registers.
	struct register_location locations[REGISTER_COUNT + MAX_OPERATIONS];
};

// Leaves a rule of that kind with no locations. For RULE_STOP the stack is complete.
static inline void frame_rule_reset(struct frame_rule *rule, enum rule_kind kind)
{
	memset(rule, 0, offsetof(struct frame_rule, locations));
	rule->kind = (uint8_t)kind;
}

static inline size_t frame_rule_size(const struct frame_rule *rule)
{
	return offsetof(struct frame_rule, locations) +
	       rule->location_count * sizeof(struct register_location) +
	       rule->operation_count * sizeof(struct operation);
}

static inline const struct operation *frame_rule_operations(const struct frame_rule *rule)
{
	return (const struct operation *)(rule->locations + rule->location_count);
}

// The word at that offset from the CFA.
static inline struct register_location location_in_slot(int number, int32_t offset)
{
	return (struct register_location){ (uint8_t)number, BASE_CFA, true, .offset = offset };
}

// Null if the rule has none for that register.
const struct register_location *frame_rule_location(const struct frame_rule *rule, uint8_t number);

// Whether `size` untrusted bytes begin with a rule that is safe to use.
bool frame_rule_is_valid(const struct frame_rule *rule, size_t size);
// RULE_COPY if the rule is too rich for the kernel.
struct rule frame_rule_shorten(const struct frame_rule *rule);

// Takes rules for ranges of ELF addresses. A later one replaces an earlier.
struct rule_sink {
	void (*set)(void *context, uint64_t start, uint64_t end, const struct frame_rule *rule);
	void *context;
};
