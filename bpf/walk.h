// The kernel's walk of a user stack, by the rules that user space has installed.
#pragma once

#include "bpf/tables.h"
#include "include/native_step.h"

// Stacks that end in a null return address, as gccgo's do, would otherwise all be copied.
#define LOWEST_CODE_ADDRESS 4096

STEP_INLINE int native_read(struct native_walk *walk __attribute__((unused)), void *to, __u32 size,
			    __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address) ? END_UNREADABLE_STACK : 0;
}

// Adds the current frame to the record, and moves on to its caller.
static __always_inline int visit_frame(struct walk *walk, struct sample_record *record)
{
	struct native_walk *native = &walk->native;
	__u64 frame = find_frame(walk, native_lookup_addr(native));
	struct rule *rule = NULL;

	if (!frame) {
		if (native->guessed && !walk->table_is_partial)
			return END_NO_UNWIND_INFO;
		if (native->pc_is_return && native->registers.pc < LOWEST_CODE_ADDRESS)
			return END_BAD_RETURN_ADDRESS;
		record->key.flags |= SAMPLE_WANTS_TABLE;
		return STEP_MISS;
	}
	if (frame_kind(frame) == FRAME_FILE && !(rule = find_rule(frame)))
		return STEP_MISS;
	return native_step(native, frame, rule, record->frames, &record->user_frame_count);
}

// Global, so that the verifier checks it once and not for each turn of the loop.
__noinline int walk_one_frame(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space)
		return 1;
	int result = visit_frame(&space->walk, &space->record);

	if (result == STEP_ON)
		return 0;
	native_stop(&space->walk.native, result, &space->record);
	return 1;
}

static long walk_callback(__u32 index __attribute__((unused)), void *unused __attribute__((unused)))
{
	int is_over = walk_one_frame();

	// The verifier must see that this is 0 or 1. Newer compilers know it, and would not check.
	OPAQUE(is_over);
	return is_over ? 1 : 0;
}

// Starts from the record's registers, with the process's table open. Sets the record's frames, and
// either its end or SAMPLE_UNFINISHED.
static __always_inline void walk_stack(struct workspace *space)
{
	native_start(&space->walk.native, &space->record, config.user_address_mask);
	bpf_loop(MAX_USER_FRAMES + 1, walk_callback, NULL, 0);
}
