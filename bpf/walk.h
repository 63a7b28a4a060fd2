// The kernel's walk of a user stack, by the rules that user space has installed.
#pragma once

#include "bpf/steppers.h"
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
	if (walk->yields_ruleless && rule_is_unsure(rule)) {
		if (walk->stepper != RUNTIME_COUNT)
			return native_yield(native, rule);
		record->key.flags |= SAMPLE_WANTS_TABLE;
		return STEP_MISS;
	}
	return native_step(native, frame, rule, record->frames, &record->user_frame_count);
}

// Returns whether it found the true address. Global, so that the verifier checks it once.
__noinline int restore_probed_return(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space)
		return false;
	struct registers *registers = &space->walk.native.registers;

	registers->pc = probed_return_at(&space->walk.probed, registers->values[REGISTER_SP]);
	return registers->pc != 0;
}

// Returns whether the walk is over.
static __always_inline int conclude_step(struct workspace *space, int result)
{
	if (result == STEP_ON && is_probed_return(&space->walk.probed, &space->walk.native) &&
	    !restore_probed_return())
		result = END_RETURN_PROBE;
	if (result == STEP_ON)
		return 0;
	native_stop(&space->walk.native, result, &space->record);
	return 1;
}

// Returns whether the walk is over, or -1 if the step is for the language runtime. Global, so that
// the verifier checks it once and not for each turn of the loop.
__noinline int walk_one_frame(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space)
		return 1;
	int result = visit_frame(&space->walk, &space->record);

	return result == STEP_FOR_RUNTIME ? -1 : conclude_step(space, result);
}

#define STEP_FRAME(name)                                                                           \
	if (walk->stepper == RUNTIME_##name)                                                       \
		result = name##_step_frame(space);

// Returns whether the walk is over, or -1 if the frame is not for the language runtime.
__noinline int step_one_frame(int was_yielded)
{
	struct workspace *space = array_at(&workspaces, 0);
	int result = END_NO_UNWIND_INFO;

	if (!space)
		return 1;
	struct walk *walk = &space->walk;

	if (!was_yielded &&
	    native_lookup_addr(&walk->native) - walk->stepped_start >= walk->stepped_bytes)
		return -1;
	FOR_EACH_RUNTIME(SKIP_RUNTIME, STEP_FRAME, SKIP_RUNTIME)
	walk->has_stepped = true;
	return conclude_step(space, result);
}

static __always_inline long end_loop_if(int is_over)
{
	// The verifier must see that this is 0 or 1. Newer compilers know it, and would not check.
	OPAQUE(is_over);
	return is_over ? 1 : 0;
}

static long walk_callback(__u32 index __attribute__((unused)), void *unused __attribute__((unused)))
{
	return end_loop_if(walk_one_frame());
}

static long step_callback(__u32 index __attribute__((unused)), void *unused __attribute__((unused)))
{
	int is_over = step_one_frame(false);

	if (is_over < 0)
		is_over = walk_one_frame();
	return end_loop_if(is_over < 0 ? step_one_frame(true) : is_over);
}

#define BEGIN_WALK(name)                                                                           \
	if (process->runtime == RUNTIME_##name)                                                    \
		name##_begin_walk((const void *)process->data);

// Whether the process has a language runtime that steps through its own code.
static __always_inline bool open_stepper(struct workspace *space)
{
	const struct stepped_process *process =
		bpf_map_lookup_elem(&stepper_processes, &space->record.key.owner.exec_id);

	if (!process)
		return false;
	space->walk.stepped_start = process->code_start;
	space->walk.stepped_bytes = process->code_bytes;
	space->walk.stepper = process->runtime;
	space->walk.has_stepped = false;
	space->walk.yields_ruleless = !process->code_bytes;
	FOR_EACH_RUNTIME(SKIP_RUNTIME, BEGIN_WALK, SKIP_RUNTIME)
	return true;
}

// Starts from the record's registers, with the process's table open. Sets the record's frames, and
// either its end or SAMPLE_UNFINISHED.
static __always_inline void walk_stack(struct workspace *space, enum walker_kind kind)
{
	native_start(&space->walk.native, &space->record, config.user_address_mask);
	space->walk.native.generated = space->runtime.generated;
	space->walk.stepper = RUNTIME_COUNT;
	// The leaf's step may add no frame.
	if (kind == WALKS_AND_STEPS && open_stepper(space))
		bpf_loop(MAX_USER_FRAMES + 2, step_callback, NULL, 0);
	else
		bpf_loop(MAX_USER_FRAMES + 1, walk_callback, NULL, 0);
}
