// The steps of reading a thread's Ruby frames (see runtime/script/walk.h).
#pragma once

#include "runtime/ruby/objects.h"

#define RUBY_MAX_TLS_WORDS 64
#define RUBY_MAX_STACK_WORDS (1ULL << 27)
#define RUBY_MAX_NESTING 32 // of blocks
#define RUBY_BODY_BYTES 152

enum ruby_kept {
	RUBY_CURRENT_CONTEXT, // the address of the thread's variable
};

// Sets up the walk if the variable at that address points at a context that its thread is running.
// Each fiber has one.
SCRIPT_FUNCTION(ruby_try_context)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	struct ruby_walk *own = ruby_own(walk);
	__u64 context_addr = argument ? script_word_at(walk, argument) : 0;

	if (!context_addr || script_read_block(walk, context_addr, RUBY_CONTEXT_THREAD + 8))
		return 0;
	__u64 stack_addr = script_field(walk, RUBY_CONTEXT_STACK);
	__u64 stack_words = script_field(walk, RUBY_CONTEXT_STACK_WORDS);

	// A thread points at its context from just where that points back, so they are told apart
	// by this: the thread has a link of a list in place of the count.
	if (stack_words >= RUBY_MAX_STACK_WORDS || stack_words == stack_addr ||
	    script_field(walk, RUBY_CONTEXT_FRAME) - stack_addr > stack_words * sizeof(__u64))
		return 0;
	own->thread_addr = script_field(walk, RUBY_CONTEXT_THREAD);
	own->frame_addr = script_field(walk, RUBY_CONTEXT_FRAME);
	// The outermost frame is only a placeholder.
	own->end_addr = stack_addr + stack_words * sizeof(__u64) - layout->frame_bytes;
	if (argument != walk->kept[RUBY_CURRENT_CONTEXT] &&
	    script_word_at(walk, own->thread_addr + layout->thread_context) != context_addr)
		return 0;
	walk->kept[RUBY_CURRENT_CONTEXT] = argument;
	return own->frame_addr != 0;
}

// From 3.3 Ruby does not export the variable. It has few, so each is tried.
SCRIPT_FUNCTION(ruby_begin)
{
	const struct tls_place *tls = &ruby_layout(walk)->tls;

	if (ruby_try_context(walk, walk->kept[RUBY_CURRENT_CONTEXT]))
		return 1;
	__u64 block_addr = tls_find_block(walk, tls);

	SCRIPT_LOOP(__u64 at = 0; at < RUBY_MAX_TLS_WORDS * sizeof(__u64); at += sizeof(__u64))
	{
		__u64 bytes = tls->bytes;

		OPAQUE(bytes);
		if (at >= bytes)
			break;
		if (ruby_try_context(walk, block_addr + at))
			return 1;
	}
	return 0;
}

// Moves from the environment in the block to the one around it. Returns whether there was none.
SCRIPT_FUNCTION(ruby_leave_environment)
{
	ruby_own(walk)->is_in_eval |= RUBY_KIND(walk->block[2]) == RUBY_EVAL;
	return (walk->block[2] & RUBY_IS_OUTERMOST) ||
	       script_read_block(
		       walk, (walk->block[1] & ~RUBY_ENVIRONMENT_TAGS) - RUBY_ENVIRONMENT_BEFORE,
		       24);
}

// With a frame's environment in the block. Finds the method that its code is written in, and
// returns the number that Ruby has given to that definition, or 0 for none.
SCRIPT_FUNCTION(ruby_find_method)
{
	struct ruby_walk *own = ruby_own(walk);

	own->owner_addr = own->is_in_eval = 0;
	SCRIPT_LOOP(int i = 0; i < RUBY_MAX_NESTING && !ruby_leave_environment(walk, 0); i++)
	continue;
	if ((RUBY_KIND(walk->block[2]) != RUBY_METHOD &&
	     RUBY_KIND(walk->block[2]) != RUBY_C_METHOD) ||
	    script_read_block(walk, walk->block[0], RUBY_ENTRY_OWNER + 8))
		return 0;
	if (RUBY_INTERNAL_TYPE(walk->block[0]) == RUBY_SPECIAL_VARIABLES)
		script_read_block(walk, script_field(walk, RUBY_SPECIAL_VARIABLES_METHOD),
				  RUBY_ENTRY_OWNER + 8);
	if (RUBY_INTERNAL_TYPE(walk->block[0]) != RUBY_METHOD_ENTRY)
		return 0;
	__u64 owner_addr = script_field(walk, RUBY_ENTRY_OWNER);

	if (script_read_block(walk, script_field(walk, RUBY_ENTRY_DEFINITION),
			      RUBY_DEFINITION_SERIAL + 8))
		return 0;
	own->owner_addr = owner_addr;
	own->method_code_addr = script_field(walk, RUBY_DEFINITION_CODE);
	own->name_id = script_field(walk, RUBY_DEFINITION_NAME);
	return mix_pair(script_field(walk, RUBY_DEFINITION_SERIAL), owner_addr) | 1;
}

// Sets all parts of the last frame's instructions but its owner. Returns whether it could.
SCRIPT_FUNCTION(ruby_describe_code)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	struct script_span *parts = walk->parts;

	if (script_read_block(walk, ruby_own(walk)->code_addr, RUBY_CODE_BODY + 8) ||
	    RUBY_INTERNAL_TYPE(walk->block[0]) != RUBY_INSTRUCTIONS ||
	    script_read_block(walk, script_field(walk, RUBY_CODE_BODY), RUBY_BODY_BYTES))
		return 0;
	__u64 words = (__u32)script_field(walk, RUBY_BODY_WORDS);
	__u64 path_addr = script_field(walk, RUBY_BODY_PATH);
	__u64 blocks =
		(words + RUBY_BLOCK_POSITIONS - 1 - RUBY_DIRECT_POSITIONS) / RUBY_BLOCK_POSITIONS;

	walk->piece.code.first_line =
		(__u32)script_field(walk, RUBY_BODY_FIRST_LINE) >> (layout->is_before_3_2 & 1);
	walk->piece.code.first_position =
		(__u32)(script_field(walk, RUBY_BODY_INSTRUCTIONS) / sizeof(__u64));
	parts[SCRIPT_LINES] = script_span(
		words < SCRIPT_POSITION_UNKNOWN ? script_field(walk, layout->body_lines) : 0,
		(__u32)script_field(walk, layout->body_lines + RUBY_LINES_COUNT) *
			(__u64)RUBY_LINE_ENTRY_BYTES,
		SCRIPT_MAX_TABLE_BYTES);
	parts[SCRIPT_LINE_INDEX] =
		script_span(script_field(walk, layout->body_lines + RUBY_LINES_INDEX),
			    blocks ? RUBY_DIRECT_BYTES + blocks * RUBY_BLOCK_BYTES
				   : (words + 8) / 9 * sizeof(__u64),
			    SCRIPT_MAX_TABLE_BYTES);
	if (!ruby_open_string(walk, script_field(walk, RUBY_BODY_LABEL)))
		return 0;
	parts[SCRIPT_NAME] = walk->unhashed;
	// The path may stand in an array, before the real path.
	if (!ruby_open_string(walk, path_addr) &&
	    !ruby_open_string(walk, ruby_array_item(walk, path_addr, 0)))
		return 0;
	parts[SCRIPT_FILE] = walk->unhashed;
	return 1;
}

// Code that belongs to no definition may be freed and its address used again, so it is told from
// the next by what it holds.
STEP_INLINE __u64 ruby_hash_contents(struct script_walk *walk)
{
	if (!ruby_describe_code(walk, 0))
		return 0;
	__u64 hash = mix_pair(walk->piece.code.first_line, walk->piece.code.first_position);

	walk->unhashed = walk->parts[SCRIPT_NAME];
	hash = mix(hash, script_hash(walk, 0));
	walk->unhashed = walk->parts[SCRIPT_FILE];
	hash = mix(hash, script_hash(walk, 0));
	walk->unhashed = script_span(walk->parts[SCRIPT_LINES].address,
				     walk->parts[SCRIPT_LINES].bytes, SCRIPT_HASH_STEP_BYTES);
	return mix(hash, script_hash(walk, 0)) | 1;
}

STEP_INLINE bool ruby_runs_instructions(__u64 kind)
{
	return kind == RUBY_METHOD || kind == RUBY_BLOCK || kind == RUBY_CLASS_BODY ||
	       kind == RUBY_TOP || kind == RUBY_EVAL || kind == RUBY_RESCUE;
}

// A position is the low bits of the instruction's address, so that most frames need no look at
// their code.
SCRIPT_FUNCTION(ruby_step)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	struct ruby_walk *own = ruby_own(walk);
	bool is_leaf = !own->is_past_leaf;
	// Before 3.3 a frame is linked in before it is filled in.
	__u64 unfit = is_leaf ? SCRIPT_ON : SCRIPT_FAILED;

	if (own->frame_addr >= own->end_addr)
		return SCRIPT_DONE;
	if (script_read_block(walk, own->frame_addr, layout->frame_bytes))
		return SCRIPT_FAILED;
	__u64 pc = script_field(walk, RUBY_FRAME_PC);
	// YJIT notes its position only when it makes a call.
	__u32 position = is_leaf && script_field(walk, layout->frame_bytes - sizeof(__u64))
				 ? SCRIPT_POSITION_UNKNOWN
				 : (pc / sizeof(__u64)) & SCRIPT_POSITION_UNKNOWN;

	own->code_addr = script_field(walk, RUBY_FRAME_CODE);
	own->frame_addr += layout->frame_bytes;
	own->is_past_leaf = true;
	if (script_read_block(
		    walk, script_field(walk, RUBY_FRAME_ENVIRONMENT) - RUBY_ENVIRONMENT_BEFORE, 24))
		return unfit;
	__u64 flags = walk->block[2];
	__u64 kind = RUBY_KIND(flags);

	if (kind == RUBY_C_BLOCK || kind == RUBY_DUMMY || (kind == RUBY_TOP && !pc))
		return SCRIPT_ON;
	__u64 hash = ruby_find_method(walk, 0);

	if (kind == RUBY_C_METHOD) {
		own->code_addr = 0;
		position = own->method_code_addr - walk->process.base_addr < layout->code_end
				   ? SCRIPT_IN_INTERPRETER
				   : SCRIPT_IN_EXTENSION;
		return hash ? script_make_frame(walk, RUNTIME_ruby, hash, position) : unfit;
	}
	if (!ruby_runs_instructions(kind))
		return unfit;
	if (kind == RUBY_METHOD && own->method_code_addr != own->code_addr) {
		if (is_leaf)
			return SCRIPT_ON;
		hash = own->owner_addr = 0;
	}
	if (!hash || own->is_in_eval) {
		__u64 contents = ruby_hash_contents(walk);

		if (!contents)
			return unfit;
		hash = mix(hash, contents);
	}
	return script_make_frame(walk, RUNTIME_ruby, mix(hash, own->code_addr), position) |
	       (flags & RUBY_IS_ENTRY ? SCRIPT_IS_ENTRY : 0);
}

SCRIPT_FUNCTION(ruby_describe)
{
	struct ruby_walk *own = ruby_own(walk);

	if (own->owner_addr)
		ruby_describe_owner(walk);
	if (own->code_addr)
		return ruby_describe_code(walk, 0);
	walk->piece.code.first_line = 0;
	ruby_open_string(walk, ruby_name_of_id(walk, own->name_id));
	walk->parts[SCRIPT_NAME] = walk->unhashed;
	return walk->unhashed.address != 0;
}

DEFINE_SCRIPT_WALK(ruby)
