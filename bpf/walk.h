// The walk of a user stack by installed rules. It mirrors user/unwind/finish.c, which is its
// oracle: for the same stack both must give the same frames and the same end.
#pragma once

#include "bpf/arch.h"
#include "bpf/tables.h"

// Stacks that end in a null return address, as gccgo's do, would otherwise all be copied.
#define LOWEST_CODE_ADDRESS 4096

// What a step gives, besides an enum stack_end.
enum {
	STEP_ON = END_COUNT,
	STEP_MISS, // user space has to go on from this frame
	STEP_COPY, // or from the leaf, since it needs registers that were not followed
};

static __always_inline void enter_interrupted_frame(struct walk *walk)
{
	const struct registers *registers = &walk->interrupted;

	walk->pc = registers->pc;
	walk->sp = registers->values[REGISTER_SP];
	walk->fp = (struct lazy_register){ registers->values[REGISTER_FP], LAZY_VALUE };
	walk->aux = (struct lazy_register){ registers->values[REGISTER_AUX], LAZY_VALUE };
	walk->pc_is_return = false;
	walk->is_interrupted = true;
}

// Reads ahead, but not into the next page, which may be absent.
static __always_inline long read_return_address(struct stack_window *window, __u64 *word,
						__u64 address)
{
	if (address % sizeof(*word))
		return read_user_word(word, address);
	if (address - window->start >= window->bytes) {
		__u64 bytes = STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;

		bytes = bytes < sizeof(window->words) ? bytes : sizeof(window->words);
		OPAQUE(bytes);
		// The same number, with bounds that an old verifier can see.
		bytes = (bytes - 1) % sizeof(window->words) + 1;
		if (bpf_probe_read_user(window->words, bytes, (void *)address))
			return -1;
		window->start = address;
		window->bytes = bytes;
	}
	__u64 index = (address - window->start) / sizeof(*word);

	OPAQUE(index);
	*word = window->words[index % STACK_WINDOW_WORDS];
	return 0;
}

static __always_inline int load_lazy(struct lazy_register *lazy, __u64 *value)
{
	if (lazy->holds == LAZY_UNKNOWN)
		return STEP_COPY;
	if (lazy->holds == LAZY_IN_SLOT) {
		if (read_user_word(value, lazy->word))
			return END_UNREADABLE_STACK;
		*lazy = (struct lazy_register){ *value, LAZY_VALUE };
	}
	*value = lazy->word;
	return STEP_ON;
}

static __always_inline int load_register(struct walk *walk, __u64 number, __u64 *value)
{
	if (number == REGISTER_SP) {
		*value = walk->sp;
		return STEP_ON;
	}
	if (number == REGISTER_FP)
		return load_lazy(&walk->fp, value);
	if (number == REGISTER_AUX)
		return load_lazy(&walk->aux, value);
	OPAQUE(number);
	if (number >= REGISTER_COUNT || !(walk->interrupted.known & REGISTER_BIT(number)))
		return STEP_COPY;
	*value = walk->interrupted.values[number];
	return STEP_ON;
}

static __always_inline void restore_lazy(struct lazy_register *lazy, __u64 origin, __s32 slot)
{
	if (slot == SLOT_UNKNOWN)
		lazy->holds = LAZY_UNKNOWN;
	else if (slot != SLOT_UNCHANGED)
		*lazy = (struct lazy_register){ origin + slot, LAZY_IN_SLOT };
}

static __always_inline int enter_caller(struct walk *walk, __u64 return_addr, __u64 sp)
{
	walk->pc = strip_return_address(return_addr);
	walk->sp = sp;
	walk->pc_is_return = true;
	walk->is_interrupted = false;
	return STEP_ON;
}

static __always_inline int step_by_frame_pointer(struct walk *walk)
{
	__u64 saved[2]; // the caller's frame pointer, and the return address
	__u64 fp = 0;

	if (load_lazy(&walk->fp, &fp) != STEP_ON)
		return END_NO_UNWIND_INFO;
	if (walk->guessed && fp && fp < walk->sp)
		return END_NO_PROGRESS;
	if (!is_plausible_frame_pointer(fp, walk->sp) ||
	    bpf_probe_read_user(saved, sizeof(saved), (void *)fp))
		return END_NO_UNWIND_INFO;
	walk->fp.word = saved[0];
	walk->aux.holds = LAZY_UNKNOWN;
	walk->interrupted.known = 0;
	walk->guessed = true;
	return enter_caller(walk, saved[1], fp + sizeof(saved));
}

// Turns the address of the saved depth into the stack pointer that the goroutine had.
static __always_inline long find_goroutine_sp(__u64 *address)
{
	__u64 depth;
	__u64 word;

	if (read_user_word(&depth, *address) ||
	    read_user_word(&word, *address + GOROUTINE_SLOT_FROM_DEPTH) ||
	    read_user_word(&word, word + GOROUTINE_STACK_TOP_OFFSET))
		return -1;
	*address = word - depth;
	return 0;
}

static __always_inline int step_by_rule(struct walk *walk, const struct rule *rule)
{
	__u64 return_addr = 0;
	__u64 cfa = 0;
	int result = load_register(walk, rule->base, &cfa);

	if (result != STEP_ON)
		return result;
	cfa += rule->cfa_offset;
	if (rule->kind == RULE_DEREF) {
		if (read_user_word(&cfa, cfa))
			return END_UNREADABLE_STACK;
		cfa += rule->addend;
	} else if (rule->kind == RULE_GOROUTINE) {
		if (find_goroutine_sp(&cfa))
			return END_UNREADABLE_STACK;
		cfa += rule->addend;
	} else if (rule->kind == RULE_PLT && (__s32)(walk->pc % 16) >= rule->addend) {
		cfa += 8;
	}
	if (!makes_progress(walk->sp, cfa, rule->flags, walk->is_interrupted))
		return END_NO_PROGRESS;

	if (rule->flags & RULE_RA_IN_REGISTER)
		result = load_register(walk, rule->ra_slot, &return_addr);
	else if (read_return_address(&walk->window, &return_addr, cfa + rule->ra_slot))
		result = END_UNREADABLE_STACK;
	__u64 origin = cfa;

	if (result == STEP_ON && (rule->flags & RULE_SLOTS_FROM_FP))
		result = load_lazy(&walk->fp, &origin);
	if (result != STEP_ON)
		return result;
	restore_lazy(&walk->fp, origin, rule->fp_slot);
	restore_lazy(&walk->aux, origin, rule->aux_slot);
	walk->interrupted.known &= ~rule->changed;
	enter_caller(walk, return_addr, cfa);
	walk->pc_is_return = !(rule->flags & RULE_CALLER_INTERRUPTED);
	return STEP_ON;
}

// Leaves the stack pointer that the rule expects, which is found from the frame's own record.
static __always_inline bool recover_sp(struct walk *walk, const struct rule *rule)
{
	if (rule->kind != RULE_OFFSET || rule->base != REGISTER_SP)
		return rule->kind != RULE_SIGNAL;
	walk->sp = walk->fp.word - rule->fp_slot - rule->cfa_offset;
	return rule->fp_slot > SLOT_UNKNOWN;
}

static __always_inline int step(struct walk *walk, const struct rule *rule)
{
	if (!rule || rule->kind == RULE_FRAME_POINTER)
		return step_by_frame_pointer(walk);
	if (!FP_GIVES_CALLERS_SP && walk->guessed && !recover_sp(walk, rule))
		return END_NO_UNWIND_INFO;
	walk->guessed = false;
	if (rule->kind == RULE_STOP)
		return rule->base < END_COUNT ? rule->base : END_UNSUPPORTED_RULE;
	if (rule->kind == RULE_COPY)
		return STEP_COPY;
	if ((rule->flags & RULE_ENDS_IN_CHILD) && walk->is_interrupted &&
	    !walk->interrupted.values[REGISTER_RESULT])
		return END_COMPLETE;
	if (rule->kind != RULE_SIGNAL)
		return step_by_rule(walk, rule);
	if (read_signal_frame(&walk->interrupted, walk->sp))
		return END_UNREADABLE_STACK;
	enter_interrupted_frame(walk);
	return STEP_ON;
}

// Adds the frame at `pc` to the record, and moves on to its caller.
static __always_inline int visit_frame(struct workspace *space)
{
	struct sample_record *record = &space->record;
	struct walk *walk = &space->walk;
	__u64 frame = find_frame(walk, walk->pc - walk->pc_is_return);
	struct rule *rule = NULL;

	if (!frame) {
		if (walk->guessed && !walk->table_is_partial)
			return END_NO_UNWIND_INFO;
		if (walk->pc_is_return && walk->pc < LOWEST_CODE_ADDRESS)
			return END_BAD_RETURN_ADDRESS;
		record->key.flags |= SAMPLE_WANTS_TABLE;
		return STEP_MISS;
	}
	if (frame_kind(frame) == FRAME_FILE) {
		rule = find_rule(frame);
		if (!rule)
			return STEP_MISS;
		if (rule->flags & RULE_ENTERED_BY_RETURN)
			frame += walk->pc_is_return;
	}
	__u64 depth = record->user_frame_count;

	OPAQUE(depth);
	if (depth >= MAX_USER_FRAMES)
		return END_DEPTH_LIMIT;
	record->frames[depth] = frame;
	record->user_frame_count = depth + 1;
	return step(walk, rule);
}

// Global, so that the verifier checks it once and not for each turn of the loop.
__noinline int walk_one_frame(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space)
		return 1;
	int result = visit_frame(space);

	if (result == STEP_ON)
		return 0;
	if (result < END_COUNT)
		space->record.key.end = result;
	else
		space->record.key.flags |= SAMPLE_UNFINISHED;
	space->walk.restart = result == STEP_COPY;
	return 1;
}

static long walk_callback(__u32 index __attribute__((unused)), void *unused __attribute__((unused)))
{
	int is_over = walk_one_frame();

	// The verifier must see that this is 0 or 1. Newer compilers know it, and would not check.
	OPAQUE(is_over);
	return is_over ? 1 : 0;
}

static __always_inline void hand_over_lazy(struct registers *to, int number,
					   struct lazy_register *lazy)
{
	__u64 value = 0;

	to->known &= ~REGISTER_BIT(number);
	if (load_lazy(lazy, &value) == STEP_ON) {
		to->values[number] = value;
		to->known |= REGISTER_BIT(number);
	}
}

// Puts the registers of the frame at which the walk stopped into the record.
static __always_inline void hand_over(struct sample_record *record, struct walk *walk)
{
	struct registers *registers = &record->registers;

	if (walk->restart) {
		record->user_frame_count = 0;
		return;
	}
	*registers = walk->interrupted;
	if (walk->is_interrupted)
		return;
	if (walk->pc_is_return)
		record->key.flags |= SAMPLE_PC_IS_RETURN;
	if (walk->guessed)
		record->key.flags |= SAMPLE_PC_IS_GUESSED;
	registers->pc = walk->pc;
	registers->values[REGISTER_SP] = walk->sp;
	registers->known |= REGISTER_BIT(REGISTER_SP);
	hand_over_lazy(registers, REGISTER_FP, &walk->fp);
	hand_over_lazy(registers, REGISTER_AUX, &walk->aux);
}

// Starts from the record's registers, with the process's table open. Sets the record's frames, and
// either its end or SAMPLE_UNFINISHED.
static __always_inline void walk_stack(struct workspace *space)
{
	struct walk *walk = &space->walk;

	walk->interrupted = space->record.registers;
	walk->guessed = false;
	walk->window.bytes = 0;
	enter_interrupted_frame(walk);
	bpf_loop(MAX_USER_FRAMES + 1, walk_callback, NULL, 0);
	if (space->record.key.flags & SAMPLE_UNFINISHED)
		hand_over(&space->record, walk);
}
