#include "unwind/finish.h"

#include "base/numbers.h"
#include "unwind/arch.h"

// What a step gives, besides an enum stack_end.
enum {
	STEP_ON = END_COUNT,
	STEP_WAIT,
};

void stack_walk_start(struct stack_walk *walk, const struct sample_record *record)
{
	walk->registers = record->registers;
	walk->pc_is_return = record->key.flags & SAMPLE_PC_IS_RETURN;
	walk->guessed = record->key.flags & SAMPLE_PC_IS_GUESSED;
}

static int step_by_frame_pointer(struct stack_walk *walk, const struct stack_copy *stack)
{
	struct registers *registers = &walk->registers;
	__u64 fp = registers->values[REGISTER_FP];
	__u64 sp = registers->values[REGISTER_SP];
	__u64 return_addr;

	if (!(registers->known & REGISTER_BIT(REGISTER_FP)))
		return END_NO_UNWIND_INFO;
	if (walk->guessed && fp && fp < sp)
		return END_NO_PROGRESS;
	if (!is_plausible_frame_pointer(fp, sp) || stack_copy_read(stack, fp + 8, &return_addr) ||
	    stack_copy_read(stack, fp, &registers->values[REGISTER_FP]))
		return END_NO_UNWIND_INFO;
	registers->pc = strip_return_address(return_addr);
	registers->values[REGISTER_SP] = fp + 16;
	registers->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
	walk->pc_is_return = true;
	walk->guessed = true;
	return STEP_ON;
}

static int step_out_of_signal(struct stack_walk *walk, const struct stack_copy *stack)
{
	static const uint8_t order[] = { SIGNAL_FRAME_ORDER };
	struct registers *registers = &walk->registers;
	__u64 address = registers->values[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET;

	for (size_t i = 0; i <= ARRAY_LEN(order); i++) {
		__u64 *value = i < ARRAY_LEN(order) ? &registers->values[order[i]] : &registers->pc;
		enum stack_end end = stack_copy_read(stack, address + i * sizeof(*value), value);

		if (end)
			return end;
	}
	registers->known = ALL_REGISTERS;
	walk->pc_is_return = false;
	return STEP_ON;
}

static int step_by_rule(struct stack_walk *walk, const struct stack_copy *stack,
			const struct frame_rule *rule)
{
	struct evaluation in = { .stack = stack, .registers = &walk->registers, .rule = rule };
	struct registers caller = walk->registers;
	enum stack_end end = evaluate_recipe(&in, &rule->cfa, &caller.values[REGISTER_SP]);

	if (end)
		return end;
	in.cfa = caller.values[REGISTER_SP];
	in.has_cfa = true;
	for (size_t i = 0; i < rule->recipe_count; i++) {
		const struct recipe *recipe = &rule->recipes[i];

		end = evaluate_recipe(&in, recipe, &caller.values[recipe->target]);
		if (end && recipe->target == REGISTER_SP)
			return end;
		caller.known &= ~REGISTER_BIT(recipe->target);
		caller.known |= end ? 0 : REGISTER_BIT(recipe->target);
	}
	if (!makes_progress(walk->registers.values[REGISTER_SP], caller.values[REGISTER_SP],
			    rule->flags, !walk->pc_is_return))
		return END_NO_PROGRESS;
	end = evaluate_recipe(&in, &rule->return_address, &caller.pc);
	if (end)
		return end;
	caller.pc = strip_return_address(caller.pc);
	walk->registers = caller;
	walk->pc_is_return = !(rule->flags & RULE_CALLER_INTERRUPTED);
	return STEP_ON;
}

// Leaves the stack pointer that the rule expects, which is found from the frame's own record.
static bool recover_sp(struct registers *registers, struct rule rule)
{
	if (rule.kind != RULE_OFFSET || rule.base != REGISTER_SP)
		return rule.kind != RULE_SIGNAL;
	registers->values[REGISTER_SP] =
		registers->values[REGISTER_FP] - (__u64)rule.fp_slot - (__u64)rule.cfa_offset;
	return rule.fp_slot > SLOT_UNKNOWN;
}

static int step(struct stack_walk *walk, const struct stack_copy *stack,
		const struct frame_rule *rule)
{
	if (!rule || rule->kind == RULE_FRAME_POINTER)
		return step_by_frame_pointer(walk, stack);
	if (!FP_GIVES_CALLERS_SP && walk->guessed &&
	    !recover_sp(&walk->registers, frame_rule_shorten(rule)))
		return END_NO_UNWIND_INFO;
	walk->guessed = false;
	if (rule->kind == RULE_STOP)
		return rule->end;
	if ((rule->flags & RULE_ENDS_IN_CHILD) && !walk->pc_is_return &&
	    !walk->registers.values[REGISTER_RESULT])
		return END_COMPLETE;
	if (rule->kind == RULE_SIGNAL)
		return step_out_of_signal(walk, stack);
	return step_by_rule(walk, stack, rule);
}

// Adds the frame at the pc, and moves on to its caller.
static int visit_frame(struct stack_walk *walk, const struct stack_copy *stack,
		       struct code_source code)
{
	const struct frame_rule *rule = NULL;
	enum stack_end why = END_BAD_RETURN_ADDRESS;
	__u64 frame = code.find_frame(code.context, walk->registers.pc - walk->pc_is_return, &why);

	if (!frame) {
		// The leaf is code, whatever it is.
		if (!walk->frame_count) {
			walk->frames[walk->frame_count++] = walk->registers.pc;
			return END_UNKNOWN_MAPPING;
		}
		return walk->guessed && why == END_BAD_RETURN_ADDRESS ? END_NO_UNWIND_INFO
								      : (int)why;
	}
	if (frame_kind(frame) == FRAME_FILE) {
		rule = code.find_rule(code.context, frame);
		if (!rule)
			return STEP_WAIT;
		if (rule->flags & RULE_ENTERED_BY_RETURN)
			frame += walk->pc_is_return;
	}
	if (walk->frame_count >= MAX_USER_FRAMES)
		return END_DEPTH_LIMIT;
	walk->frames[walk->frame_count++] = frame;
	return step(walk, stack, rule);
}

bool stack_walk_finish(struct stack_walk *walk, const struct stack_copy *stack,
		       struct code_source code)
{
	int result;

	do
		result = visit_frame(walk, stack, code);
	while (result == STEP_ON);
	if (result == STEP_WAIT)
		return false;
	walk->end = result;
	return true;
}
