#include "unwind/frame_shape.h"

#include "unwind/arch.h"

#define WORD 8
#define MAX_HEIGHT (1 << 28)

static bool move_sp(struct frame_shape *shape, int64_t height)
{
	shape->height = (int32_t)height;
	return height >= 0 && height < MAX_HEIGHT;
}

static bool lower_sp(struct frame_shape *shape, int64_t bytes)
{
	return shape->height == UNKNOWN_HEIGHT || move_sp(shape, shape->height + bytes);
}

static void save(struct frame_shape *shape, uint8_t number, int32_t sp_offset)
{
	int64_t height = (int64_t)shape->height - sp_offset;

	if (number < FOLLOWED_REGISTERS && !shape->saved[number] && height > 0 &&
	    height < MAX_HEIGHT)
		shape->saved[number] = (int32_t)height;
}

static void overwrite(struct frame_shape *shape, unsigned registers)
{
	for (int number = 0; number < FOLLOWED_REGISTERS; number++) {
		if ((registers & CALLEE_SAVED_REGISTERS & REGISTER_BIT(number)) &&
		    !shape->saved[number])
			shape->saved[number] = UNKNOWN_HEIGHT;
	}
	if (registers & REGISTER_BIT(REGISTER_FP))
		shape->fp_height = 0;
	if (registers & REGISTER_BIT(REGISTER_SP))
		shape->height = UNKNOWN_HEIGHT;
}

static bool pop(struct frame_shape *shape, uint8_t number)
{
	if (number == REGISTER_FP && shape->fp_height)
		shape->height = shape->fp_height;
	if (number < FOLLOWED_REGISTERS) {
		bool restores =
			shape->height != UNKNOWN_HEIGHT && shape->saved[number] == shape->height;

		overwrite(shape, REGISTER_BIT(number));
		if (restores)
			shape->saved[number] = 0;
	}
	return lower_sp(shape, -WORD);
}

bool frame_shape_apply(struct frame_shape *shape, const struct instruction *instruction)
{
	if (shape->is_root)
		return instruction->kind != INSTRUCTION_INVALID;
	switch (instruction->kind) {
	case INSTRUCTION_INVALID:
		return false;
	case INSTRUCTION_PUSH:
		if (!lower_sp(shape, WORD))
			return false;
		save(shape, instruction->number, 0);
		return true;
	case INSTRUCTION_POP:
		return pop(shape, instruction->number);
	case INSTRUCTION_SAVE:
		save(shape, instruction->number, instruction->amount);
		return true;
	case INSTRUCTION_ADJUST_SP:
		return lower_sp(shape, -(int64_t)instruction->amount);
	case INSTRUCTION_SP_FROM_FP:
		if (shape->fp_height)
			return move_sp(shape, (int64_t)shape->fp_height - instruction->amount);
		break;
	case INSTRUCTION_LEAVE:
		return (shape->fp_height || shape->height == UNKNOWN_HEIGHT) &&
		       pop(shape, REGISTER_FP);
	case INSTRUCTION_COPY_SP:
		// Only right over its own saved value is it a frame pointer on every path.
		if (instruction->number == REGISTER_FP && shape->height > 0 &&
		    shape->saved[REGISTER_FP] == shape->height) {
			shape->fp_height = shape->height;
			return true;
		}
		break;
	default:
		break;
	}
	overwrite(shape, instruction->written);
	return true;
}

bool frame_shapes_agree(const struct frame_shape *a, const struct frame_shape *b)
{
	if (a->is_root || b->is_root)
		return a->is_root == b->is_root;
	return a->height == b->height || (a->fp_height && a->fp_height == b->fp_height);
}

bool frame_shape_is_empty(const struct frame_shape *shape)
{
	return !shape->height && !shape->fp_height;
}

static struct recipe slot_at(int number, int32_t height)
{
	if (height == UNKNOWN_HEIGHT)
		return (struct recipe){ .target = (uint8_t)number, .base = BASE_UNDEFINED };
	return (struct recipe){ .target = (uint8_t)number,
				.base = BASE_CFA,
				.in_memory = true,
				.offset = -WORD - height };
}

void frame_shape_rule(const struct frame_shape *shape, struct frame_rule *rule)
{
	// A frame pointer that such code sets up would lead to the wrong stack pointer.
	bool is_lost = !shape->fp_height && shape->height == UNKNOWN_HEIGHT;

	frame_rule_reset(rule, shape->is_root || is_lost ? RULE_STOP : RULE_OFFSET);
	if (rule->kind == RULE_STOP) {
		rule->end = shape->is_root ? END_COMPLETE : END_NO_UNWIND_INFO;
		return;
	}
	rule->cfa.base = shape->fp_height ? REGISTER_FP : REGISTER_SP;
	rule->cfa.offset = (shape->fp_height ? shape->fp_height : shape->height) + WORD;
	rule->return_address = slot_at(REGISTER_RA, 0);
	for (int number = 0; number < FOLLOWED_REGISTERS; number++) {
		int32_t height = shape->saved[number];
		// Below the red zone a slot has been given up, so the register was restored.
		bool is_gone = shape->height != UNKNOWN_HEIGHT && !shape->fp_height &&
			       height > shape->height + RED_ZONE_BYTES;

		if (height && !is_gone && number != REGISTER_SP)
			rule->recipes[rule->recipe_count++] = slot_at(number, height);
	}
}
