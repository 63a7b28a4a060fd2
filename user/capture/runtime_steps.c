#include "capture/runtime_steps.h"

#include "base/numbers.h"

void runtime_steps_give_up(struct stack_walk *walk, enum stack_end end)
{
	if (walk->frame_count < MAX_USER_FRAMES)
		walk->frames[walk->frame_count++] =
			native_lookup_addr(&walk->native) & FRAME_VALUE_MASK;
	walk->end = end;
}

bool runtime_steps_add(struct stack_walk *walk, const struct runtime_walk *steps)
{
	size_t count = MIN(steps->frame_count, MAX_USER_FRAMES - walk->frame_count);

	memcpy(walk->frames + walk->frame_count, steps->frames, count * sizeof(*walk->frames));
	walk->frame_count += count;
	if (count < steps->frame_count) {
		walk->end = END_DEPTH_LIMIT;
		return false;
	}
	// Only the step from an interrupted frame may add nothing, so every walk ends.
	if (steps->result == END_COUNT && (count || !walk->native.pc_is_return)) {
		walk->native = steps->native;
		return true;
	}
	walk->end = steps->result == END_COUNT ? END_NO_PROGRESS : steps->result;
	if (!count)
		runtime_steps_give_up(walk, walk->end);
	return false;
}
