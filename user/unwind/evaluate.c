#include "unwind/evaluate.h"

#include <dwarf.h>

#include "base/numbers.h"
#include "unwind/arch.h"

const struct probed_returns *stack_copy_probed_returns(const struct stack_copy *stack)
{
	const struct stack_page_record *last =
		stack->page_count ? &stack->pages[stack->page_count - 1] : NULL;

	return last && last->address == PROBED_RETURNS_PAGE ? (const void *)last->bytes : NULL;
}

static enum stack_end find_page(const struct stack_copy *stack, uint64_t address,
				const struct stack_page_record **out)
{
	const struct stack_page_record *page = stack->pages;
	size_t count = stack->page_count - (stack_copy_probed_returns(stack) != NULL);
	enum stack_end missing = address - stack->range.start < stack->range.bytes
					 ? END_UNREADABLE_STACK
					 : END_OUTSIDE_COPY;

	if (!count || address >= page[count - 1].address + STACK_PAGE_BYTES)
		return stack->was_cut ? END_COPY_BUDGET : missing;
	if (address < page->address)
		return missing;
	for (; count > 1; count -= count / 2) {
		if (page[count / 2].address <= address)
			page += count / 2;
	}
	*out = page;
	return address - page->address < STACK_PAGE_BYTES ? END_COMPLETE : END_UNREADABLE_STACK;
}

enum stack_end stack_copy_read(const struct stack_copy *stack, void *to, size_t size,
			       uint64_t address)
{
	for (size_t done = 0, part; done < size; done += part) {
		const struct stack_page_record *page = NULL;
		enum stack_end end = find_page(stack, address + done, &page);

		if (end)
			return end;
		size_t offset = address + done - page->address;

		part = MIN(size - done, STACK_PAGE_BYTES - offset);
		memcpy((uint8_t *)to + done, page->bytes + offset, part);
	}
	return END_COMPLETE;
}

// Replaces an address by the word there.
static enum stack_end load(const struct evaluation *in, __u64 *value)
{
	__u64 address = *value & ~in->registers->excess_bits;

	*value = 0;
	return stack_copy_read(in->stack, value,
			       in->registers->excess_bits ? sizeof(__u32) : sizeof(*value),
			       address);
}

static enum stack_end read_base(const struct evaluation *in, unsigned base, __u64 *value)
{
	if (base == BASE_CFA && in->cfa)
		*value = *in->cfa;
	else if (base < REGISTER_COUNT && (in->registers->known & REGISTER_BIT(base)))
		*value = in->registers->values[base] & ~in->registers->excess_bits;
	else
		return END_UNSUPPORTED_RULE;
	return END_COMPLETE;
}

static bool apply_binary(unsigned code, __u64 *left, __u64 right)
{
	int order = COMPARE((int64_t)*left, (int64_t)right);

	// clang-format off
	switch (code) {
	case DW_OP_plus:  *left += right; break;
	case DW_OP_minus: *left -= right; break;
	case DW_OP_mul:   *left *= right; break;
	case DW_OP_and:   *left &= right; break;
	case DW_OP_or:    *left |= right; break;
	case DW_OP_xor:   *left ^= right; break;
	case DW_OP_shl:   *left = right < 64 ? *left << right : 0; break;
	case DW_OP_shr:   *left = right < 64 ? *left >> right : 0; break;
	case DW_OP_shra:  *left = (__u64)((int64_t)*left >> MIN(right, 63)); break;
	case DW_OP_eq:    *left = order == 0; break;
	case DW_OP_ne:    *left = order != 0; break;
	case DW_OP_lt:    *left = order < 0; break;
	case DW_OP_le:    *left = order <= 0; break;
	case DW_OP_gt:    *left = order > 0; break;
	case DW_OP_ge:    *left = order >= 0; break;
	default:          return false;
	}
	// clang-format on
	return true;
}

// No operation pushes more than one value.
struct value_stack {
	__u64 values[MAX_OPERATIONS];
	size_t depth;
};

static enum stack_end push_copy(struct value_stack *stack, size_t from_top)
{
	if (from_top >= stack->depth)
		return END_UNSUPPORTED_RULE;
	stack->values[stack->depth] = stack->values[stack->depth - 1 - from_top];
	stack->depth++;
	return END_COMPLETE;
}

static enum stack_end push_value(const struct evaluation *in, const struct operation *step,
				 struct value_stack *stack)
{
	__u64 base = 0;
	enum stack_end end = END_COMPLETE;

	if (step->code == DW_OP_call_frame_cfa)
		end = read_base(in, BASE_CFA, &base);
	else if (step->code == DW_OP_bregx && step->register_number == REGISTER_PC)
		base = in->registers->pc;
	else if (step->code == DW_OP_bregx)
		end = read_base(in, step->register_number, &base);
	stack->values[stack->depth++] = base + (__u64)(int64_t)step->operand;
	return end;
}

static enum stack_end operate(const struct evaluation *in, const struct operation *step,
			      struct value_stack *stack)
{
	switch (step->code) {
	case DW_OP_nop:
		return END_COMPLETE;
	case DW_OP_consts:
	case DW_OP_bregx:
	case DW_OP_call_frame_cfa:
		return push_value(in, step, stack);
	case DW_OP_dup:
	case DW_OP_pick:
		return push_copy(stack, (size_t)step->operand);
	case DW_OP_over:
		return push_copy(stack, 1);
	default:
		break;
	}
	if (!stack->depth)
		return END_UNSUPPORTED_RULE;
	__u64 *top = &stack->values[stack->depth - 1];
	__u64 value = *top;

	if (step->code == DW_OP_deref)
		return load(in, top);
	if (step->code == DW_OP_plus_uconst) {
		*top += (__u64)(int64_t)step->operand;
	} else if (step->code == DW_OP_neg || step->code == DW_OP_not) {
		*top = ~value + (step->code == DW_OP_neg);
	} else if (step->code == DW_OP_swap && stack->depth > 1) {
		*top = top[-1];
		top[-1] = value;
	} else if (step->code == DW_OP_drop ||
		   (stack->depth > 1 && apply_binary(step->code, top - 1, value))) {
		stack->depth--;
	} else {
		return END_UNSUPPORTED_RULE;
	}
	return END_COMPLETE;
}

static enum stack_end run_expression(const struct evaluation *in,
				     const struct register_location *location, __u64 *value)
{
	const struct operation *steps = frame_rule_operations(in->rule) + location->offset;
	struct value_stack stack = { .depth = 0 };

	for (size_t i = 0; i < location->operation_count; i++) {
		enum stack_end end = operate(in, &steps[i], &stack);

		if (end)
			return end;
	}
	if (!stack.depth)
		return END_UNSUPPORTED_RULE;
	*value = stack.values[stack.depth - 1];
	return END_COMPLETE;
}

enum stack_end evaluate_location(const struct evaluation *in,
				 const struct register_location *location, __u64 *value)
{
	enum stack_end end;

	*value = 0;
	if (location->base == BASE_EXPRESSION) {
		end = run_expression(in, location, value);
	} else {
		end = read_base(in, location->base, value);
		*value += (__u64)(int64_t)location->offset;
	}
	if (!end && location->in_memory)
		end = load(in, value);
	*value += (__u64)(int64_t)location->addend;
	return end;
}
