// The step from a native frame to its caller. The kernel takes it on a live stack (bpf/walk.h), and
// user space on a copy (user/unwind/finish.c). The includer defines native_read().
#pragma once

#include "include/compiler.h"
#include "include/native_walk.h"
#include "include/rules.h"
#include "include/sample.h"

#define MAX_GUESSED_FRAME_BYTES (1 << 20)

// What a step gives, besides an enum stack_end.
enum {
	STEP_ON = END_COUNT,
	STEP_MISS,	      // the frame's mapping or rule is not at hand
	STEP_NEEDS_FULL_RULE, // or a register that short rules do not restore
	STEP_FOR_RUNTIME,     // the process's language runtime takes this step
};

// Returns 0, or the enum stack_end that says why the memory cannot be read.
STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address);

// Starts at the record's registers: those of the leaf, or those that native_stop() left.
STEP_INLINE void native_start(struct native_walk *walk, const struct sample_record *record,
			      __u64 address_mask)
{
	walk->registers = record->registers;
	walk->unread = 0;
	walk->address_mask = address_mask;
	walk->pc_is_return = record->key.flags & SAMPLE_PC_IS_RETURN;
	walk->guessed = record->key.flags & SAMPLE_PC_IS_GUESSED;
	walk->ahead.bytes = 0;
	walk->generated.tries = 0;
}

STEP_INLINE int native_read_word(struct native_walk *walk, __u64 *word, __u64 address)
{
	return native_read(walk, word, sizeof(*word), address);
}

// Also keeps the words that follow, but not those of the next page, which may be absent.
STEP_INLINE int native_read_ahead(struct native_walk *walk, __u64 *word, __u64 address)
{
	struct read_ahead *ahead = &walk->ahead;

	if (address % sizeof(*word))
		return native_read_word(walk, word, address);
	if (address - ahead->start >= ahead->bytes) {
		__u64 bytes = STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;

		bytes = bytes < sizeof(ahead->words) ? bytes : sizeof(ahead->words);
		OPAQUE(bytes);
		// The same number, with bounds that an old verifier can see.
		bytes = (bytes - 1) % sizeof(ahead->words) + 1;
		int failure = native_read(walk, ahead->words, bytes, address);

		if (failure)
			return failure;
		ahead->start = address;
		ahead->bytes = bytes;
	}
	__u64 index = (address - ahead->start) / sizeof(*word);

	OPAQUE(index);
	*word = ahead->words[index % READ_AHEAD_WORDS];
	return 0;
}

// Returns 0, or what the step then gives. A register that cannot be read becomes unknown.
STEP_INLINE int native_load(struct native_walk *walk, __u64 number, __u64 *value)
{
	struct registers *registers = &walk->registers;

	OPAQUE(number);
	if (number >= REGISTER_COUNT)
		return STEP_NEEDS_FULL_RULE;
	*value = registers->values[number];
	if (!(walk->unread & REGISTER_BIT(number)))
		return registers->known & REGISTER_BIT(number) ? 0 : STEP_NEEDS_FULL_RULE;
	int failure = native_read_word(walk, value, *value & ~registers->excess_bits);

	registers->values[number] = *value;
	registers->known &= ~REGISTER_BIT(number);
	registers->known |= failure ? 0 : REGISTER_BIT(number);
	walk->unread &= ~REGISTER_BIT(number);
	return failure;
}

STEP_INLINE void native_restore(struct native_walk *walk, int number, __u64 origin, __s32 slot)
{
	if (slot > SLOT_UNKNOWN) {
		walk->registers.values[number] = origin + slot;
		walk->unread |= REGISTER_BIT(number);
	} else if (slot == SLOT_UNKNOWN) {
		walk->registers.known &= ~REGISTER_BIT(number);
		walk->unread &= ~REGISTER_BIT(number);
	}
}

// Only an interrupted frame can be empty, with its return address still in a register.
STEP_INLINE bool native_makes_progress(const struct native_walk *walk, __u64 cfa, __u32 rule_flags)
{
	if (cfa == walk->registers.values[REGISTER_SP])
		return !walk->pc_is_return;
	return cfa > walk->registers.values[REGISTER_SP] || (rule_flags & RULE_SWITCHES_STACK);
}

STEP_INLINE int native_enter_caller(struct native_walk *walk, __u64 return_addr, __u64 sp,
				    __u32 rule_flags)
{
	walk->registers.pc =
		return_addr &
		(MAY_SIGN_RETURN_ADDRESSES ? walk->address_mask : ~walk->registers.excess_bits);
	walk->registers.values[REGISTER_SP] = sp;
	walk->pc_is_return = !(rule_flags & RULE_CALLER_INTERRUPTED);
	return STEP_ON;
}

// A 32-bit main() lowers its stack pointer by 12 bytes to align it, and pushes its return address
// again. `saved` has the caller's frame pointer and that address. Gives the size of the gap, or 0.
STEP_INLINE __u64 native_realigned_bytes(struct native_walk *walk, __u64 fp, __u64 saved)
{
	__u32 original = 0;

	// In recursion the caller's own frame may be there.
	if (!walk->registers.excess_bits || (__u32)saved - fp < 24 ||
	    native_read(walk, &original, sizeof(original), fp + 20))
		return 0;
	return original == saved >> 32 ? 16 : 0;
}

STEP_INLINE int native_step_by_frame_pointer(struct native_walk *walk)
{
	__u64 saved[2]; // the caller's frame pointer, and the return address
	__u64 sp = walk->registers.values[REGISTER_SP];
	__u64 word_bytes = walk->registers.excess_bits ? sizeof(__u32) : sizeof(__u64);
	__u64 fp = 0;

	if (native_load(walk, REGISTER_FP, &fp))
		return END_NO_UNWIND_INFO;
	fp &= ~walk->registers.excess_bits;
	if (walk->guessed && fp && fp < sp)
		return END_NO_PROGRESS;
	if ((fp & (word_bytes - 1)) || fp - sp >= MAX_GUESSED_FRAME_BYTES ||
	    native_read(walk, saved, sizeof(saved), fp))
		return END_NO_UNWIND_INFO;
	walk->registers.values[REGISTER_FP] = saved[0];
	walk->registers.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
	walk->unread = 0;
	walk->guessed = true;
	return native_enter_caller(walk, walk->registers.excess_bits ? saved[0] >> 32 : saved[1],
				   fp + 2 * word_bytes + native_realigned_bytes(walk, fp, saved[0]),
				   0);
}

// Returns the address of the frame's return address, or 0.
STEP_FUNCTION __u64 native_search_return(struct native_walk *walk)
{
	if (!walk)
		return 0;
	const struct generated_rule *rule = &walk->generated;
	__u64 start = walk->registers.values[REGISTER_SP] + rule->first_word * sizeof(__u64);
	// The BPF stack has no room for these, so they take the place of the words read ahead.
	__u64 *words = walk->ahead.words;

	walk->ahead.bytes = 0;
	if (native_read(walk, words, MAX_GENERATED_TRIES * sizeof(*words), start))
		return 0;
	for (__u64 i = 0; i < MAX_GENERATED_TRIES; i++) {
		if (words[i] - rule->code_start >= rule->code_bytes)
			continue;
		words[0] = words[i];
		return i < rule->tries ? start + i * sizeof(*words) : 0;
	}
	return 0;
}

// False if the frame does not fit the rule, or has a frame pointer after all.
STEP_INLINE bool native_step_out_of_generated(struct native_walk *walk)
{
	const struct generated_rule *rule = &walk->generated;
	__u64 slot = rule->tries && (walk->pc_is_return || !rule->only_calls)
			     ? native_search_return(walk)
			     : 0;
	__u64 fp = 0;

	// A function that has saved the frame pointer may use it for its own variables.
	if (!slot || (!native_load(walk, REGISTER_FP, &fp) &&
		      (rule->fp_distance ? fp == slot - sizeof(fp)
					 : fp >= walk->registers.values[REGISTER_SP] && fp < slot)))
		return false;
	walk->registers.known &= REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
	walk->unread = 0;
	walk->guessed = true;
	if (walk->generated.fp_distance)
		native_restore(walk, REGISTER_FP, slot, -walk->generated.fp_distance);
	native_enter_caller(walk, walk->ahead.words[0], slot + sizeof(slot), 0);
	return true;
}

// LuaJIT's compiled code keeps no frame pointer, and runs a little below the interpreter's frame.
// That frame points at its coroutine, which points back at it. The layout is that of x86-64.
#define LUA_FRAME_STATE_WORD 2
#define LUA_FRAME_BYTES 80
#define LUA_STATE_FRAME_OFFSET 80
#define LUA_FRAME_FLAGS 3ULL
#define MAX_LUA_FRAME_TRIES 24

// Returns whether the interpreter's frame begins at that address.
STEP_FUNCTION int native_is_lua_frame(struct native_walk *walk, __u64 address)
{
	__u64 word = 0;

	return walk &&
	       !native_read_ahead(walk, &word, address + LUA_FRAME_STATE_WORD * sizeof(word)) &&
	       word >= STACK_PAGE_BYTES && !(word % sizeof(word)) &&
	       !(word & ~walk->address_mask) &&
	       !native_read_word(walk, &word, word + LUA_STATE_FRAME_OFFSET) &&
	       (word & ~LUA_FRAME_FLAGS) == address;
}

// Returns whether there is such a frame, and then goes to the interpreter's caller.
STEP_FUNCTION int native_step_out_of_trace(struct native_walk *walk)
{
	if (!walk || !FP_GIVES_CALLERS_SP || walk->guessed)
		return false;
	__u64 cfa = walk->registers.values[REGISTER_SP] + LUA_FRAME_BYTES;
	__u64 return_addr = 0;

	for (int tries = 1; !native_is_lua_frame(walk, cfa - LUA_FRAME_BYTES); tries++) {
		if (tries == MAX_LUA_FRAME_TRIES)
			return false;
		cfa += 16;
	}
	if (native_read_word(walk, &return_addr, cfa - sizeof(return_addr)))
		return false;
	walk->registers.known = REGISTER_BIT(REGISTER_SP);
	walk->unread = 0;
	walk->guessed = true;
	native_restore(walk, REGISTER_FP, cfa, -16);
	native_restore(walk, REGISTER_AUX, cfa, -24);
	native_enter_caller(walk, return_addr, cfa, 0);
	return true;
}

STEP_INLINE int native_step_out_of_signal(struct native_walk *walk)
{
	static const __u8 order[] = { SIGNAL_FRAME_ORDER };
	// The BPF stack has no room for these, so they take the place of the words read ahead.
	__u64 *saved = walk->ahead.words;
	int failure = native_read(walk, saved, (sizeof(order) + 1) * sizeof(*saved),
				  walk->registers.values[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET);

	walk->ahead.bytes = 0;
	if (failure)
		return failure;
	registers_set_all(&walk->registers, saved[sizeof(order)], saved, order);
	walk->unread = 0;
	walk->pc_is_return = false;
	return STEP_ON;
}

// Turns the address of the saved depth into the stack pointer that the goroutine had.
STEP_INLINE int native_find_goroutine_sp(struct native_walk *walk, __u64 *address)
{
	__u64 depth = 0;
	__u64 word = 0;
	int failure = native_read_word(walk, &depth, *address);

	failure = failure ?: native_read_word(walk, &word, *address + GOROUTINE_SLOT_FROM_DEPTH);
	failure = failure ?: native_read_word(walk, &word, word + GOROUTINE_STACK_TOP_OFFSET);
	*address = word - depth;
	return failure;
}

STEP_INLINE int native_find_cfa(struct native_walk *walk, const struct rule *rule, __u64 *cfa)
{
	*cfa = walk->registers.values[REGISTER_SP];
	int failure = rule->base == REGISTER_SP ? 0 : native_load(walk, rule->base, cfa);

	*cfa = (*cfa + rule->cfa_offset) & ~walk->registers.excess_bits;
	if (failure || rule->kind == RULE_OFFSET)
		return failure;
	if (rule->kind == RULE_PLT) {
		*cfa += (__s32)(walk->registers.pc % 16) >= rule->addend ? 8 : 0;
		return 0;
	}
	failure = rule->kind == RULE_GOROUTINE ? native_find_goroutine_sp(walk, cfa)
					       : native_read_word(walk, cfa, *cfa);
	if (!failure && rule->kind == RULE_DEREF_TWICE)
		failure = native_read_word(walk, cfa, *cfa);
	*cfa = (*cfa + rule->addend) & ~walk->registers.excess_bits;
	return failure;
}

STEP_INLINE int native_step_by_rule(struct native_walk *walk, const struct rule *rule)
{
	__u64 return_addr = 0;
	__u64 cfa = 0;
	int failure = native_find_cfa(walk, rule, &cfa);
	__u64 origin = cfa;

	if (failure)
		return failure;
	if (!native_makes_progress(walk, cfa, rule->flags))
		return END_NO_PROGRESS;
	failure = rule->flags & RULE_RA_IN_REGISTER
			  ? native_load(walk, rule->ra_slot, &return_addr)
			  : native_read_ahead(walk, &return_addr, cfa + rule->ra_slot);
	if (!failure && (rule->flags & RULE_SLOTS_FROM_FP))
		failure = native_load(walk, REGISTER_FP, &origin);
	if (failure)
		return failure;
	native_restore(walk, REGISTER_FP, origin, rule->fp_slot);
	native_restore(walk, REGISTER_AUX, origin, rule->aux_slot);
	walk->registers.known &= ~rule->changed;
	return native_enter_caller(walk, return_addr, cfa, rule->flags);
}

// For where a step by the frame pointer leaves the stack pointer unknown. This frame's rule says
// how far above that it saves the frame pointer, which points at just that slot.
STEP_INLINE bool native_recover_sp(struct registers *registers, const struct rule *rule)
{
	if (rule->kind != RULE_OFFSET || rule->base != REGISTER_SP)
		return rule->kind != RULE_SIGNAL;
	registers->values[REGISTER_SP] =
		registers->values[REGISTER_FP] - rule->fp_slot - rule->cfa_offset;
	return rule->fp_slot > SLOT_UNKNOWN;
}

// Appends `frame`, which is at native_lookup_addr(), and moves on to its caller. `rule` is null
// for generated code, which is in no file.
STEP_INLINE int native_step(struct native_walk *walk, __u64 frame, const struct rule *rule,
			    __u64 frames[MAX_USER_FRAMES], __u32 *frame_count)
{
	__u64 depth = *frame_count;

	OPAQUE(depth);
	if (depth >= MAX_USER_FRAMES)
		return END_DEPTH_LIMIT;
	if (rule && (rule->flags & RULE_ENTERED_BY_RETURN))
		frame += walk->pc_is_return;
	frames[depth] = frame;
	*frame_count = depth + 1;

	if (!rule && native_step_out_of_generated(walk))
		return STEP_ON;
	if (!rule || rule->kind == RULE_FRAME_POINTER) {
		int result = native_step_by_frame_pointer(walk);

		return result != STEP_ON && !rule && native_step_out_of_trace(walk) ? STEP_ON
										    : result;
	}
	if (!FP_GIVES_CALLERS_SP && walk->guessed && !native_recover_sp(&walk->registers, rule))
		return END_NO_UNWIND_INFO;
	walk->guessed = false;
	if (rule->kind == RULE_STOP)
		return rule->base < END_COUNT ? rule->base : END_UNSUPPORTED_RULE;
	if (rule->kind == RULE_COPY)
		return STEP_NEEDS_FULL_RULE;
	if (rule->kind == RULE_SIGNAL)
		return native_step_out_of_signal(walk);
	if ((rule->flags & RULE_ENDS_IN_CHILD) && !walk->pc_is_return) {
		if (!(walk->registers.known & REGISTER_BIT(REGISTER_RESULT)))
			return STEP_NEEDS_FULL_RULE;
		if (!walk->registers.values[REGISTER_RESULT])
			return END_COMPLETE;
	}
	return native_step_by_rule(walk, rule);
}

// Leaves a frame without a sure rule to the process's language runtime.
STEP_INLINE int native_yield(struct native_walk *walk, const struct rule *rule)
{
	walk->tentative_bytes = rule && rule->kind == RULE_OFFSET ? rule->cfa_offset : 0;
	return STEP_FOR_RUNTIME;
}

// Ends the kernel's walk with the last step's result. Either the record gets its end, or it gets
// SAMPLE_UNFINISHED and the registers from which user space goes on.
STEP_INLINE void native_stop(struct native_walk *walk, int result, struct sample_record *record)
{
	__u64 value;

	if (result < END_COUNT) {
		record->key.end = result;
		return;
	}
	record->key.flags |= SAMPLE_UNFINISHED;
	// User space starts over at the leaf, whose registers the record still has.
	if (result == STEP_NEEDS_FULL_RULE) {
		record->user_frame_count = 0;
		return;
	}
	// The slots of these two may lie below the part of the stack that is copied.
	native_load(walk, REGISTER_FP, &value);
	native_load(walk, REGISTER_AUX, &value);
	record->registers = walk->registers;
	record->key.flags |= walk->pc_is_return ? SAMPLE_PC_IS_RETURN : 0;
	record->key.flags |= walk->guessed ? SAMPLE_PC_IS_GUESSED : 0;
}
