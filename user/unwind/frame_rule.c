#include "unwind/frame_rule.h"

#include <dwarf.h>

#include "base/numbers.h"

// Only short rules have these flags.
#define SHORT_RULE_FLAGS (RULE_RA_IN_REGISTER | RULE_SLOTS_FROM_FP)

static bool location_is_valid(const struct frame_rule *rule,
			      const struct register_location *location)
{
	if (location->target >= REGISTER_COUNT || location->base > BASE_UNDEFINED)
		return false;
	return location->base != BASE_EXPRESSION ||
	       (location->offset >= 0 &&
		location->offset <= rule->operation_count - location->operation_count);
}

bool frame_rule_is_valid(const struct frame_rule *rule, size_t size)
{
	if (size < offsetof(struct frame_rule, locations) || size < frame_rule_size(rule) ||
	    rule->location_count > REGISTER_COUNT || rule->operation_count > MAX_OPERATIONS ||
	    rule->end >= END_COUNT || rule->end == END_NO_USER_STACK ||
	    (rule->flags & SHORT_RULE_FLAGS))
		return false;
	if (rule->kind != RULE_STOP && rule->kind != RULE_FRAME_POINTER &&
	    rule->kind != RULE_SIGNAL && rule->kind != RULE_OFFSET && rule->kind != RULE_GOROUTINE)
		return false;
	for (size_t i = 0; i < rule->location_count; i++) {
		if (!location_is_valid(rule, &rule->locations[i]))
			return false;
	}
	return location_is_valid(rule, &rule->cfa) &&
	       location_is_valid(rule, &rule->return_address);
}

// Null unless the CFA's expression has just these operations.
static const struct operation *match_cfa(const struct frame_rule *rule, const uint16_t *codes,
					 size_t count)
{
	const struct operation *steps = frame_rule_operations(rule) + rule->cfa.offset;

	if (rule->cfa.operation_count != count || rule->cfa.in_memory || rule->cfa.addend)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (steps[i].code != codes[i])
			return NULL;
	}
	return steps;
}

// A fiber of OCaml's points at its parent, whose first word is its stack pointer.
static bool shorten_two_loads(const struct frame_rule *rule, struct rule *out)
{
	static const uint16_t codes[] = { DW_OP_bregx, DW_OP_deref, DW_OP_plus_uconst, DW_OP_deref,
					  DW_OP_plus_uconst };
	const struct operation *steps = match_cfa(rule, codes, ARRAY_LEN(codes));

	if (!steps || steps[0].register_number >= REAL_REGISTER_COUNT || steps[2].operand)
		return false;
	out->kind = RULE_DEREF_TWICE;
	out->base = (uint8_t)steps[0].register_number;
	out->cfa_offset = steps[0].operand;
	out->addend = steps[4].operand;
	return true;
}

// Linkers describe all stubs of a PLT at once: sp + offset + ((pc & 15) >= threshold) * 8.
static bool shorten_plt(const struct frame_rule *rule, struct rule *out)
{
	static const uint16_t codes[] = { DW_OP_bregx,	DW_OP_bregx,  DW_OP_consts,
					  DW_OP_and,	DW_OP_consts, DW_OP_ge,
					  DW_OP_consts, DW_OP_shl,    DW_OP_plus };
	const struct operation *steps = match_cfa(rule, codes, ARRAY_LEN(codes));

	if (!steps)
		return false;
	out->kind = RULE_PLT;
	out->base = REGISTER_SP;
	out->cfa_offset = steps[0].operand;
	out->addend = steps[4].operand;
	return steps[0].register_number == REGISTER_SP && steps[1].register_number == REGISTER_RA &&
	       !steps[1].operand && steps[2].operand == 15 && steps[6].operand == 3;
}

static bool shorten_cfa(const struct frame_rule *rule, struct rule *out)
{
	const struct register_location *cfa = &rule->cfa;

	if (cfa->base == BASE_EXPRESSION)
		return shorten_two_loads(rule, out) || shorten_plt(rule, out);
	if (rule->kind == RULE_OFFSET && cfa->in_memory)
		out->kind = RULE_DEREF;
	out->base = cfa->base;
	out->cfa_offset = cfa->offset;
	out->addend = cfa->addend;
	return cfa->base < REGISTER_COUNT && (out->kind != RULE_OFFSET || !cfa->addend);
}

static bool is_slot(const struct register_location *location, uint8_t base)
{
	return location->base == base && location->in_memory && !location->addend &&
	       location->offset > SLOT_UNKNOWN;
}

static bool shorten_return_address(const struct register_location *location, struct rule *out)
{
	if (is_slot(location, BASE_CFA)) {
		out->ra_slot = location->offset;
		return true;
	}
	out->flags |= RULE_RA_IN_REGISTER;
	out->ra_slot = location->base;
	return location->base < REGISTER_COUNT && !location->in_memory && !location->offset &&
	       !location->addend;
}

const struct register_location *frame_rule_location(const struct frame_rule *rule, uint8_t number)
{
	const struct register_location *found = NULL;

	for (size_t i = 0; i < rule->location_count; i++) {
		if (rule->locations[i].target == number)
			found = &rule->locations[i];
	}
	return found;
}

static int32_t shorten_slot(const struct register_location *location, uint8_t base)
{
	if (!location)
		return SLOT_UNCHANGED;
	return is_slot(location, base) ? location->offset : SLOT_UNKNOWN;
}

struct rule frame_rule_shorten(const struct frame_rule *rule)
{
	struct rule out = { .kind = rule->kind, .flags = (__u16)rule->flags };

	if (rule->kind == RULE_STOP)
		out.base = rule->end;
	if (rule->kind != RULE_OFFSET && rule->kind != RULE_GOROUTINE)
		return out;
	if (frame_rule_location(rule, REGISTER_SP) || !shorten_cfa(rule, &out) ||
	    !shorten_return_address(&rule->return_address, &out))
		return (struct rule){ .kind = RULE_COPY };

	const struct register_location *fp = frame_rule_location(rule, REGISTER_FP);
	uint8_t base = fp && is_slot(fp, REGISTER_FP) ? REGISTER_FP : BASE_CFA;

	if (base == REGISTER_FP)
		out.flags |= RULE_SLOTS_FROM_FP;
	for (size_t i = 0; i < rule->location_count; i++)
		out.changed |= REGISTER_BIT(rule->locations[i].target);
	out.changed &= ~(REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_AUX));
	out.fp_slot = shorten_slot(fp, base);
	out.aux_slot = shorten_slot(frame_rule_location(rule, REGISTER_AUX), base);
	return out;
}
