#include "unwind/frame_rule.h"

#include <dwarf.h>

#include "base/numbers.h"

// These say how a short rule is laid out.
#define SHORT_RULE_FLAGS (RULE_RA_IN_REGISTER | RULE_SLOTS_FROM_FP)

static bool recipe_is_valid(const struct frame_rule *rule, const struct recipe *recipe)
{
	if (recipe->target >= REGISTER_COUNT || recipe->base > BASE_UNDEFINED)
		return false;
	return recipe->base != BASE_EXPRESSION ||
	       (recipe->offset >= 0 &&
		recipe->offset <= rule->operation_count - recipe->operation_count);
}

bool frame_rule_is_valid(const struct frame_rule *rule, size_t size)
{
	if (size < offsetof(struct frame_rule, recipes) || size < frame_rule_size(rule) ||
	    rule->recipe_count > REGISTER_COUNT || rule->operation_count > MAX_OPERATIONS ||
	    rule->end >= END_COUNT || rule->end == END_NO_USER_STACK ||
	    (rule->flags & SHORT_RULE_FLAGS))
		return false;
	if (rule->kind != RULE_STOP && rule->kind != RULE_FRAME_POINTER &&
	    rule->kind != RULE_SIGNAL && rule->kind != RULE_OFFSET)
		return false;
	for (size_t i = 0; i < rule->recipe_count; i++) {
		if (!recipe_is_valid(rule, &rule->recipes[i]))
			return false;
	}
	return recipe_is_valid(rule, &rule->cfa) && recipe_is_valid(rule, &rule->return_address);
}

#define GOROUTINE_OPERATIONS 8

static void write_goroutine_sp(struct operation *out, int32_t depth_slot)
{
	const struct operation steps[GOROUTINE_OPERATIONS] = {
		{ DW_OP_bregx, REGISTER_SP, depth_slot + GOROUTINE_SLOT_FROM_DEPTH },
		{ .code = DW_OP_deref },
		{ DW_OP_consts, .operand = GOROUTINE_STACK_TOP_OFFSET },
		{ .code = DW_OP_plus },
		{ .code = DW_OP_deref },
		{ DW_OP_bregx, REGISTER_SP, depth_slot },
		{ .code = DW_OP_deref },
		{ .code = DW_OP_minus },
	};

	memcpy(out, steps, sizeof(steps));
}

void frame_rule_set_goroutine_cfa(struct frame_rule *rule, int32_t depth_slot, int32_t addend)
{
	write_goroutine_sp((struct operation *)(rule->recipes + rule->recipe_count), depth_slot);
	rule->operation_count = GOROUTINE_OPERATIONS;
	rule->cfa = (struct recipe){ .base = BASE_EXPRESSION,
				     .operation_count = GOROUTINE_OPERATIONS,
				     .addend = addend };
}

static bool shorten_goroutine(const struct frame_rule *rule, struct rule *out)
{
	const struct operation *steps = frame_rule_operations(rule) + rule->cfa.offset;
	struct operation expected[GOROUTINE_OPERATIONS];

	if (rule->cfa.operation_count != GOROUTINE_OPERATIONS || rule->cfa.in_memory)
		return false;
	out->kind = RULE_GOROUTINE;
	out->base = REGISTER_SP;
	out->cfa_offset = (int16_t)steps[0].operand - GOROUTINE_SLOT_FROM_DEPTH;
	out->addend = rule->cfa.addend;
	write_goroutine_sp(expected, out->cfa_offset);
	return !memcmp(steps, expected, sizeof(expected));
}

// Linkers describe all stubs of a PLT at once: sp + offset + ((pc & 15) >= threshold) * 8.
static bool shorten_plt(const struct frame_rule *rule, struct rule *out)
{
	static const uint16_t codes[] = { DW_OP_bregx,	DW_OP_bregx,  DW_OP_consts,
					  DW_OP_and,	DW_OP_consts, DW_OP_ge,
					  DW_OP_consts, DW_OP_shl,    DW_OP_plus };
	const struct operation *steps = frame_rule_operations(rule) + rule->cfa.offset;

	if (rule->cfa.operation_count != ARRAY_LEN(codes) || rule->cfa.in_memory)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
		if (steps[i].code != codes[i])
			return false;
	}
	out->kind = RULE_PLT;
	out->base = REGISTER_SP;
	out->cfa_offset = steps[0].operand;
	out->addend = steps[4].operand;
	return steps[0].register_number == REGISTER_SP && steps[1].register_number == REGISTER_RA &&
	       !steps[1].operand && steps[2].operand == 15 && steps[6].operand == 3;
}

static bool shorten_cfa(const struct frame_rule *rule, struct rule *out)
{
	const struct recipe *cfa = &rule->cfa;

	if (cfa->base == BASE_EXPRESSION)
		return shorten_plt(rule, out) || shorten_goroutine(rule, out);
	out->kind = cfa->in_memory ? RULE_DEREF : RULE_OFFSET;
	out->base = cfa->base;
	out->cfa_offset = cfa->offset;
	out->addend = cfa->addend;
	return cfa->base < REGISTER_COUNT && (cfa->in_memory || !cfa->addend);
}

static bool is_slot(const struct recipe *recipe, uint8_t base)
{
	return recipe->base == base && recipe->in_memory && !recipe->addend &&
	       recipe->offset > SLOT_UNKNOWN;
}

static bool shorten_return_address(const struct recipe *recipe, struct rule *out)
{
	if (is_slot(recipe, BASE_CFA)) {
		out->ra_slot = recipe->offset;
		return true;
	}
	out->flags |= RULE_RA_IN_REGISTER;
	out->ra_slot = recipe->base;
	return recipe->base < REGISTER_COUNT && !recipe->in_memory && !recipe->offset &&
	       !recipe->addend;
}

static const struct recipe *recipe_for(const struct frame_rule *rule, uint8_t number)
{
	const struct recipe *found = NULL;

	for (size_t i = 0; i < rule->recipe_count; i++) {
		if (rule->recipes[i].target == number)
			found = &rule->recipes[i];
	}
	return found;
}

static int32_t shorten_slot(const struct recipe *recipe, uint8_t base)
{
	if (!recipe)
		return SLOT_UNCHANGED;
	return is_slot(recipe, base) ? recipe->offset : SLOT_UNKNOWN;
}

struct rule frame_rule_shorten(const struct frame_rule *rule)
{
	struct rule out = { .kind = rule->kind, .flags = (__u16)rule->flags };

	if (rule->kind == RULE_STOP)
		out.base = rule->end;
	if (rule->kind != RULE_OFFSET)
		return out;
	if (recipe_for(rule, REGISTER_SP) || !shorten_cfa(rule, &out) ||
	    !shorten_return_address(&rule->return_address, &out))
		return (struct rule){ .kind = RULE_COPY };

	const struct recipe *fp = recipe_for(rule, REGISTER_FP);
	uint8_t base = fp && is_slot(fp, REGISTER_FP) ? REGISTER_FP : BASE_CFA;

	if (base == REGISTER_FP)
		out.flags |= RULE_SLOTS_FROM_FP;
	for (size_t i = 0; i < rule->recipe_count; i++)
		out.changed |= REGISTER_BIT(rule->recipes[i].target);
	out.changed &= ~(REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_AUX));
	out.fp_slot = shorten_slot(fp, base);
	out.aux_slot = shorten_slot(recipe_for(rule, REGISTER_AUX), base);
	return out;
}
