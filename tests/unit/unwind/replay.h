// Walks one stack as the kernel does, as user space does, and with a hand-over at each depth.
#pragma once

#include "include/native_step.h"
#include "tests/unit/check.h"
#include "unwind/finish.h"

struct replay {
	struct registers registers;
	struct stack_copy stack;
	struct code_source code;
};

struct kernel_walk {
	struct native_walk native;
	const struct stack_copy *memory;
};

STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address)
{
	const struct stack_copy *memory = ((struct kernel_walk *)walk)->memory;

	return stack_copy_read(memory, to, size, address) ? END_UNREADABLE_STACK : 0;
}

// As bpf/walk.h does, with short rules alone. The rule of the frame at `miss_depth` is missing.
static void walk_in_kernel(const struct replay *replay, size_t miss_depth,
			   struct sample_record *record)
{
	const struct code_source *code = &replay->code;
	struct kernel_walk walk = { .memory = &replay->stack };
	int result = STEP_ON;

	*record = (struct sample_record){ .registers = replay->registers };
	native_start(&walk.native, record, (UINT64_C(1) << 48) - 1);
	while (result == STEP_ON) {
		enum stack_end why;
		__u64 frame =
			code->find_frame(code->context, native_lookup_addr(&walk.native), &why);
		bool is_in_file = frame_kind(frame) == FRAME_FILE;
		struct rule rule = { 0 };

		if (is_in_file)
			rule = frame_rule_shorten(code->find_rule(code->context, frame));
		result = !frame || record->user_frame_count == miss_depth
				 ? STEP_MISS
				 : native_step(&walk.native, frame, is_in_file ? &rule : NULL,
					       record->frames, &record->user_frame_count);
	}
	native_stop(&walk.native, result, record);
}

// The kernel copies the stack only from the frame at which it stopped.
static void finish_record(const struct replay *replay, const struct sample_record *record,
			  struct stack_walk *walk)
{
	struct stack_copy copy = replay->stack;
	__u64 first_page = first_stack_page(record->registers.values[REGISTER_SP]);

	walk->frame_count = record->user_frame_count;
	memcpy(walk->frames, record->frames, sizeof(walk->frames));
	walk->end = record->key.end;
	if (!(record->key.flags & SAMPLE_UNFINISHED))
		return;
	for (; copy.page_count && copy.pages->address < first_page; copy.page_count--)
		copy.pages++;
	stack_walk_start(walk, record);
	assert_true(stack_walk_finish(walk, &copy, replay->code));
}

// Gives what finish.c finds by itself. Returns whether the kernel can walk the stack alone.
static bool assert_walks_agree(const struct replay *replay, struct stack_walk *out)
{
	static struct sample_record record;
	static struct stack_walk other;

	record = (struct sample_record){ .key.flags = SAMPLE_UNFINISHED,
					 .registers = replay->registers };
	finish_record(replay, &record, out);
	// The last turn has no miss.
	for (size_t depth = 0; depth <= out->frame_count + 1; depth++) {
		walk_in_kernel(replay, depth, &record);
		finish_record(replay, &record, &other);
		if (other.end != out->end || other.frame_count != out->frame_count ||
		    memcmp(other.frames, out->frames, out->frame_count * sizeof(__u64)) != 0)
			fail_msg("a miss at depth %zu gives %u frames and end %d, not %u and %d",
				 depth, other.frame_count, other.end, out->frame_count, out->end);
	}
	return !(record.key.flags & SAMPLE_UNFINISHED);
}
