#include "unwind/frame_shape.h"

#include "unwind/arch.h"

#define WORD 8
#define MAX_HEIGHT (1 << 28)

static bool move_sp(struct frame_shape *shape, int64_t height)
{
	shape->height = (int32_t)height;
	shape->anchor.is_in_slot = shape->anchor.is_near_fp = false;
	return height >= 0 && height < MAX_HEIGHT;
}

static bool lower_sp(struct frame_shape *shape, int64_t bytes)
{
	int64_t slot = shape->anchor.slot + bytes;

	if (shape->height != UNKNOWN_HEIGHT)
		return move_sp(shape, shape->height + bytes);
	shape->anchor.is_in_slot &= slot >= 0 && slot < MAX_HEIGHT;
	shape->anchor.slot = (int32_t)slot;
	return true;
}

static bool register_has_anchor(const struct frame_shape *shape, uint8_t number)
{
	return shape->anchor.is_in_register && shape->anchor.number == number;
}

static bool slot_has_anchor(const struct frame_shape *shape, int32_t sp_offset)
{
	return shape->anchor.is_in_slot && shape->anchor.slot == sp_offset;
}

static void save(struct frame_shape *shape, uint8_t number, int32_t sp_offset)
{
	int64_t height = (int64_t)shape->height - sp_offset;

	if (number < REGISTER_COUNT && (CALLEE_SAVED_REGISTERS & REGISTER_BIT(number)) &&
	    !shape->saved[number] && height > 0 && height < MAX_HEIGHT)
		shape->saved[number] = (int32_t)height;
	if (shape->height == UNKNOWN_HEIGHT && register_has_anchor(shape, number)) {
		shape->anchor.is_in_slot = true;
		shape->anchor.slot = sp_offset;
	} else if (number != NO_REGISTER && slot_has_anchor(shape, sp_offset)) {
		shape->anchor.is_in_slot = shape->anchor.is_near_fp = false;
	}
}

static void overwrite(struct frame_shape *shape, uint64_t registers)
{
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if ((registers & CALLEE_SAVED_REGISTERS & REGISTER_BIT(number)) &&
		    !shape->saved[number])
			shape->saved[number] = UNKNOWN_HEIGHT;
	}
	if (registers & REGISTER_BIT(REGISTER_FP)) {
		shape->fp_height = 0;
		shape->anchor.is_near_fp = false;
	}
	if (registers & REGISTER_BIT(shape->anchor.number))
		shape->anchor.is_in_register = false;
	if (registers & REGISTER_BIT(REGISTER_SP)) {
		shape->height = UNKNOWN_HEIGHT;
		shape->anchor.is_in_slot = false;
	}
}

static void restore(struct frame_shape *shape, uint8_t number, int32_t sp_offset)
{
	if (number >= REGISTER_COUNT)
		return;
	bool is_own = shape->saved[number] == (int64_t)shape->height - sp_offset &&
		      shape->height != UNKNOWN_HEIGHT && shape->saved[number];

	overwrite(shape, REGISTER_BIT(number));
	if (is_own)
		shape->saved[number] = 0;
	if (slot_has_anchor(shape, sp_offset)) {
		shape->anchor.is_in_register = true;
		shape->anchor.number = number;
	}
}

static void copy_sp(struct frame_shape *shape, uint8_t number, int32_t amount)
{
	int64_t height = (int64_t)shape->height - amount;

	overwrite(shape, REGISTER_BIT(number));
	if (shape->anchor.is_in_slot && number == REGISTER_FP && !amount) {
		shape->anchor.is_near_fp = true;
		shape->anchor.slot_from_fp = shape->anchor.slot;
	}
	if (shape->height == UNKNOWN_HEIGHT || height < -CALL_PUSHES_BYTES || height >= MAX_HEIGHT)
		return;
	// It is a frame pointer on every path only if it points at its own saved value.
	if (number == REGISTER_FP && height > 0 && shape->saved[REGISTER_FP] == height)
		shape->fp_height = (int32_t)height;
	else
		shape->anchor = (struct anchor){ (int32_t)height, .number = number,
						 .is_in_register = true };
}

static bool pop(struct frame_shape *shape, uint8_t number, uint8_t second, int32_t bytes)
{
	if (number == REGISTER_SP && slot_has_anchor(shape, 0))
		return move_sp(shape, shape->anchor.height);
	if (number == REGISTER_FP && shape->fp_height)
		shape->height = shape->fp_height;
	restore(shape, number, 0);
	restore(shape, second, WORD);
	return lower_sp(shape, -(int64_t)bytes);
}

// A function saves it once, so a second save belongs to the next function.
static bool saves_link_register(const struct instruction *instruction)
{
	return (instruction->kind == INSTRUCTION_PUSH || instruction->kind == INSTRUCTION_SAVE) &&
	       (instruction->number == REGISTER_RA || instruction->second == REGISTER_RA);
}

bool frame_shape_apply(struct frame_shape *shape, const struct instruction *instruction)
{
	if (shape->is_root)
		return instruction->kind != INSTRUCTION_INVALID;
	if (saves_link_register(instruction) && shape->saved[REGISTER_RA] > 0)
		return false;
	switch (instruction->kind) {
	case INSTRUCTION_INVALID:
		return false;
	case INSTRUCTION_PUSH:
		if (!lower_sp(shape, instruction->amount))
			return false;
		save(shape, instruction->number, 0);
		save(shape, instruction->second, WORD);
		return true;
	case INSTRUCTION_POP:
		return pop(shape, instruction->number, instruction->second, instruction->amount);
	case INSTRUCTION_SAVE:
		save(shape, instruction->number, instruction->amount);
		save(shape, instruction->second, instruction->amount + WORD);
		return true;
	case INSTRUCTION_RESTORE:
		if (instruction->number == REGISTER_SP &&
		    slot_has_anchor(shape, instruction->amount))
			return move_sp(shape, shape->anchor.height);
		restore(shape, instruction->number, instruction->amount);
		restore(shape, instruction->second, instruction->amount + WORD);
		return true;
	case INSTRUCTION_ADJUST_SP:
		return lower_sp(shape, -(int64_t)instruction->amount);
	case INSTRUCTION_SET_SP:
		if (instruction->number == REGISTER_FP && shape->fp_height)
			return move_sp(shape, (int64_t)shape->fp_height - instruction->amount);
		if (!shape->fp_height && register_has_anchor(shape, instruction->number))
			return move_sp(shape, (int64_t)shape->anchor.height - instruction->amount);
		if (shape->anchor.is_near_fp && instruction->number == REGISTER_FP) {
			shape->anchor.is_in_slot = true;
			shape->anchor.slot = shape->anchor.slot_from_fp;
			return lower_sp(shape, -(int64_t)instruction->amount);
		}
		break;
	case INSTRUCTION_LEAVE:
		return (shape->fp_height || shape->height == UNKNOWN_HEIGHT) &&
		       pop(shape, REGISTER_FP, NO_REGISTER, WORD);
	case INSTRUCTION_COPY_SP:
		copy_sp(shape, instruction->number, instruction->amount);
		return true;
	default:
		break;
	}
	overwrite(shape, instruction->written);
	return true;
}

bool frame_shape_is_anchored(const struct frame_shape *shape)
{
	return shape->height == UNKNOWN_HEIGHT && !shape->fp_height &&
	       (shape->anchor.is_in_slot || shape->anchor.is_near_fp ||
		shape->anchor.is_in_register);
}

bool frame_shapes_agree(const struct frame_shape *a, const struct frame_shape *b)
{
	if (a->is_root || b->is_root)
		return a->is_root == b->is_root;
	if (frame_shape_is_anchored(a) && a->anchor.is_near_fp)
		return a->anchor.height == b->anchor.height && b->anchor.is_near_fp &&
		       a->anchor.slot_from_fp == b->anchor.slot_from_fp;
	if (frame_shape_is_anchored(a))
		return a->anchor.height == b->anchor.height &&
		       (a->anchor.is_in_slot ? slot_has_anchor(b, a->anchor.slot)
					     : register_has_anchor(b, a->anchor.number));
	return a->height == b->height || (a->fp_height && a->fp_height == b->fp_height);
}

bool frame_shape_suits_call(const struct frame_shape *shape)
{
	if (!CALL_PUSHES_BYTES)
		return shape->saved[REGISTER_RA] > 0;
	return shape->height == UNKNOWN_HEIGHT || (shape->height + CALL_PUSHES_BYTES) % 16 == 0;
}

bool frame_shape_is_empty(const struct frame_shape *shape)
{
	return !shape->height && !shape->fp_height;
}

static struct register_location slot_at(int number, int32_t height)
{
	if (height == UNKNOWN_HEIGHT)
		return (struct register_location){ .target = (uint8_t)number,
						   .base = BASE_UNDEFINED };
	return location_in_slot(number, -CALL_PUSHES_BYTES - height);
}

static struct register_location find_cfa(const struct frame_shape *shape)
{
	const struct anchor *anchor = &shape->anchor;

	if (shape->fp_height)
		return (struct register_location){ .base = REGISTER_FP,
						   .offset = shape->fp_height + CALL_PUSHES_BYTES };
	if (shape->height != UNKNOWN_HEIGHT)
		return (struct register_location){ .base = REGISTER_SP,
						   .offset = shape->height + CALL_PUSHES_BYTES };
	if (anchor->is_near_fp)
		return (struct register_location){ .base = REGISTER_FP,
						   .in_memory = true,
						   .offset = anchor->slot_from_fp,
						   .addend = anchor->height + CALL_PUSHES_BYTES };
	if (anchor->is_in_slot)
		return (struct register_location){ .base = REGISTER_SP,
						   .in_memory = true,
						   .offset = anchor->slot,
						   .addend = anchor->height + CALL_PUSHES_BYTES };
	return (struct register_location){ .base = anchor->number,
					   .offset = anchor->height + CALL_PUSHES_BYTES };
}

void frame_shape_rule(const struct frame_shape *shape, struct frame_rule *rule)
{
	// A frame pointer that such code sets up would lead to the wrong stack pointer.
	bool is_lost = !shape->fp_height && shape->height == UNKNOWN_HEIGHT &&
		       !frame_shape_is_anchored(shape);

	frame_rule_reset(rule, shape->is_root || is_lost ? RULE_STOP : RULE_OFFSET);
	if (rule->kind == RULE_STOP) {
		rule->end = shape->is_root ? END_COMPLETE : END_NO_UNWIND_INFO;
		return;
	}
	rule->cfa = find_cfa(shape);
	rule->return_address = slot_at(REGISTER_RA, shape->saved[REGISTER_RA]);
	if (!CALL_PUSHES_BYTES && !shape->saved[REGISTER_RA])
		rule->return_address =
			(struct register_location){ .target = REGISTER_RA, .base = REGISTER_RA };
	for (int number = 0; number < REGISTER_COUNT; number++) {
		int32_t height = shape->saved[number];
		// Below the red zone a slot has been given up, so the register was restored.
		bool is_gone = shape->height != UNKNOWN_HEIGHT && !shape->fp_height &&
			       !shape->keeps_slot_below_sp &&
			       height > shape->height + RED_ZONE_BYTES;

		if (height && !is_gone && number != REGISTER_SP)
			rule->locations[rule->location_count++] = slot_at(number, height);
	}
}
