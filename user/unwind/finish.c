#include "unwind/finish.h"

#include "include/native_step.h"
#include "os/address_bits.h"

// `walk` is the first member of a stack_walk.
STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address)
{
	return stack_copy_read(((struct stack_walk *)walk)->stack, to, size, address);
}

void stack_walk_start(struct stack_walk *walk, const struct sample_record *record)
{
	native_start(&walk->native, record, user_address_mask());
}

// Short rules restore only two registers, but a caller's rule may need any.
static void restore_registers(struct native_walk *walk, struct evaluation in, __u64 cfa)
{
	in.cfa = &cfa;
	walk->unread = 0;
	for (size_t i = 0; i < in.rule->location_count; i++) {
		const struct register_location *location = &in.rule->locations[i];

		walk->registers.known |= REGISTER_BIT(location->target);
		if (evaluate_location(&in, location, &walk->registers.values[location->target]))
			walk->registers.known &= ~REGISTER_BIT(location->target);
	}
}

static int step_by_full_rule(struct native_walk *walk, struct evaluation in)
{
	const struct register_location *own_sp = frame_rule_location(in.rule, REGISTER_SP);
	__u64 return_addr;
	__u64 cfa;
	enum stack_end end = evaluate_location(&in, &in.rule->cfa, &cfa);
	__u64 sp = cfa;

	in.cfa = &cfa;
	if (end || (own_sp && (end = evaluate_location(&in, own_sp, &sp))))
		return end;
	if (!native_makes_progress(walk, sp, in.rule->flags))
		return END_NO_PROGRESS;
	if ((end = evaluate_location(&in, &in.rule->return_address, &return_addr)))
		return end;
	restore_registers(walk, in, cfa);
	return native_enter_caller(walk, return_addr, sp, in.rule->flags);
}

// `full` is null for generated code.
static int step(struct stack_walk *walk, __u64 frame, const struct frame_rule *full,
		bool yields_ruleless)
{
	struct native_walk *native = &walk->native;
	const struct registers callee = native->registers;
	const struct evaluation in = { walk->stack, &callee, .rule = full };
	const struct rule rule = full ? frame_rule_shorten(full) : (struct rule){ 0 };

	if (yields_ruleless && rule_is_unsure(full ? &rule : NULL))
		return native_yield(native, full ? &rule : NULL);
	int result =
		native_step(native, frame, full ? &rule : NULL, walk->frames, &walk->frame_count);

	if (full && result == STEP_NEEDS_FULL_RULE)
		return step_by_full_rule(native, in);
	if (full && result == STEP_ON)
		restore_registers(native, in, native->registers.values[REGISTER_SP]);
	return result;
}

// Adds the current frame, and moves on to its caller.
static int visit_frame(struct stack_walk *walk, struct code_source code)
{
	const struct probed_returns *probed = stack_copy_probed_returns(walk->stack);
	struct registers *registers = &walk->native.registers;
	const struct frame_rule *rule = NULL;
	enum stack_end why = END_BAD_RETURN_ADDRESS;

	if (probed && is_probed_return(probed, &walk->native) &&
	    !(registers->pc = probed_return_at(probed, registers->values[REGISTER_SP])))
		return END_RETURN_PROBE;
	if (code.is_stepped && code.is_stepped(code.context, native_lookup_addr(&walk->native)))
		return STEP_FOR_RUNTIME;
	__u64 frame = code.find_frame(code.context, native_lookup_addr(&walk->native), &why);

	// The leaf was running, so it is code even if no mapping is known there.
	if (!frame && !walk->frame_count) {
		walk->frames[walk->frame_count++] = walk->native.registers.pc;
		return END_UNKNOWN_MAPPING;
	}
	if (!frame)
		return walk->native.guessed && why == END_BAD_RETURN_ADDRESS ? END_NO_UNWIND_INFO
									     : (int)why;
	if (frame_kind(frame) == FRAME_FILE && !(rule = code.find_rule(code.context, frame)))
		return STEP_MISS;
	return step(walk, frame, rule, code.yields_ruleless);
}

bool stack_walk_finish(struct stack_walk *walk, const struct stack_copy *stack,
		       struct code_source code)
{
	int result;

	walk->stack = stack;
	do
		result = visit_frame(walk, code);
	while (result == STEP_ON);
	walk->is_for_runtime = result == STEP_FOR_RUNTIME;
	if (result == STEP_MISS || result == STEP_FOR_RUNTIME)
		return false;
	walk->end = result;
	return true;
}
