// The steps of reading a thread's Perl frames (see runtime/script/walk.h). A context says which sub
// was called and from which statement, so each frame has its line from the one before it.
#pragma once

#include "runtime/perl/threads.h"

STEP_INLINE __u64 perl_context_at(const struct perl_walk *own, __s64 index)
{
	return own->contexts_addr + (__u64)index * PERL_CONTEXT_BYTES;
}

// Leaves the stack of contexts in the block. Returns whether it could be read.
STEP_INLINE bool perl_open_stack(struct script_walk *walk, __u64 stack_addr)
{
	struct perl_walk *own = perl_own(walk);

	if (script_read_block(walk, stack_addr, PERL_STACK_TOP_CALL + 8))
		return false;
	own->contexts_addr = script_field(walk, PERL_STACK_CONTEXTS);
	own->outer_stack_addr = script_field(walk, PERL_STACK_OUTER);
	own->call = (__s32)script_field(walk, PERL_STACK_TOP_CALL);
	return true;
}

SCRIPT_FUNCTION(perl_begin)
{
	const struct perl_layout *layout = perl_layout(walk);
	struct perl_walk *own = perl_own(walk);
	__u64 variables_addr = perl_find_variables(walk);

	own->statement_addr = script_word_at(walk, variables_addr + layout->statement);
	if (!own->statement_addr || (layout->threads == PERL_UNTHREADED && !walk->is_main_thread) ||
	    !perl_open_stack(walk, script_word_at(walk, variables_addr + layout->stack)))
		return 0;
	__s64 top = (__s32)script_field(walk, PERL_STACK_TOP);

	if (top <= own->call ||
	    script_read_block(walk, perl_context_at(own, top), PERL_CONTEXT_CALLERS_STATEMENT + 8))
		return 1;
	__u64 kind = PERL_CONTEXT_KIND(walk->block[0]);

	// A call that has just been left may have the current statement yet.
	if ((kind == PERL_CALLS_SUB ||
	     (kind == PERL_CALLS_EVAL && !(walk->block[0] & PERL_EVAL_IS_TRY))) &&
	    script_field(walk, PERL_CONTEXT_CALLERS_STATEMENT) != own->statement_addr)
		own->statement_addr = 0;
	return 1;
}

STEP_INLINE __u64 perl_glob_field(struct script_walk *walk, __u64 glob_addr, __u64 offset)
{
	return script_word_at(walk, script_word_at(walk, glob_addr) + offset);
}

// Of the last frame's file. Before 5.38 each statement has a copy of the name.
SCRIPT_FUNCTION(perl_hash_file)
{
	struct perl_walk *own = perl_own(walk);

	if (own->file_addr == own->hashed_file_addr)
		return own->file_hash;
	own->hashed_file_addr = own->file_addr;
	if (own->file_is_glob)
		return own->file_hash = script_word_at(
			       walk, perl_glob_field(walk, own->file_addr, PERL_GLOB_NAME));
	script_clear_block(walk);
	bool is_longer = script_read_string(walk, own->file_addr) == SCRIPT_HASH_STEP_BYTES;

	return own->file_hash = script_hash_block(walk, is_longer ? own->file_addr : 0);
}

// Notes the names of the sub at that address. Returns what tells it from any other, or 0.
SCRIPT_FUNCTION(perl_open_sub)
{
	struct perl_walk *own = perl_own(walk);

	if (script_read_block(walk, argument, PERL_VALUE_CONTENTS))
		return 0;
	__u8 type = PERL_TYPE(script_field(walk, PERL_VALUE_FLAGS));

	if ((type != PERL_SUB && type != PERL_FORMAT) ||
	    script_read_block(walk, walk->block[0], PERL_SUB_FLAGS + 4))
		return 0;
	__u64 flags = script_field(walk, PERL_SUB_FLAGS);
	__u64 glob_addr = script_field(walk, PERL_SUB_GLOB);
	// Perl counts what it compiles. Closures share their instructions and that number.
	__u64 hash = mix(mix_pair(script_field(walk, PERL_SUB_ROOT),
				  (__u32)script_field(walk, PERL_SUB_SEQUENCE)),
			 glob_addr);

	own->file_addr = script_field(walk, PERL_SUB_FILE);
	own->glob_addr = flags & PERL_SUB_HAS_NAME ? 0 : glob_addr;
	own->name_addr = glob_addr;
	own->package_addr = flags & PERL_SUB_IS_LEXICAL ? 0 : script_field(walk, PERL_SUB_PACKAGE);
	// A closure that has been given a name has a glob that goes with it.
	if ((flags & (PERL_SUB_OWNS_GLOB | PERL_SUB_IS_ANONYMOUS | PERL_SUB_HAS_NAME)) ==
	    PERL_SUB_OWNS_GLOB)
		hash = mix(mix(hash, perl_glob_field(walk, glob_addr, PERL_GLOB_PACKAGE)),
			   script_word_at(walk, perl_glob_field(walk, glob_addr, PERL_GLOB_NAME)));
	return hash | 1;
}

// The frame of the current statement. Without one it has no line, and keeps `file_addr`.
SCRIPT_FUNCTION(perl_make_frame)
{
	struct perl_walk *own = perl_own(walk);
	__u32 line = 0;

	own->file_is_glob = false;
	// Before 5.36 the caller of a BEGIN block points at whatever is being compiled by now.
	if (own->statement_addr &&
	    !script_read_block(walk, own->statement_addr, PERL_STATEMENT_FILE + 8) &&
	    (!own->is_past_leaf || script_field(walk, PERL_STATEMENT_FUNCTION))) {
		line = (__u32)script_field(walk, PERL_STATEMENT_LINE);
		own->file_addr = script_field(walk, PERL_STATEMENT_FILE);
		own->file_is_glob = perl_layout(walk)->threads == PERL_UNTHREADED;
	}
	own->is_past_leaf = true;
	return script_make_line_frame(
		walk, RUNTIME_perl,
		mix(mix(argument, walk->piece.code.variant), perl_hash_file(walk, 0)), line);
}

// With the context of a sub's call in the block. Returns 0 unless there is a frame.
STEP_INLINE __u64 perl_step_out_of_sub(struct script_walk *walk, __u64 callers_statement_addr)
{
	struct perl_walk *own = perl_own(walk);
	__u64 sub_addr = script_field(walk, PERL_CONTEXT_SUB);
	__u64 hash = perl_open_sub(walk, sub_addr);

	// The statement is still the caller's as a sub begins, unless that is the same sub.
	if (own->statement_addr == callers_statement_addr &&
	    (own->call < 0 ||
	     script_word_at(walk, perl_context_at(own, own->call) + PERL_CONTEXT_SUB) != sub_addr))
		own->statement_addr = 0;
	walk->piece.code.variant = PERL_IN_SUB;
	return hash ? perl_make_frame(walk, hash) : 0;
}

SCRIPT_FUNCTION(perl_step)
{
	struct perl_walk *own = perl_own(walk);

	own->file_addr = 0;
	if (own->is_done)
		return SCRIPT_DONE;
	if (own->call < 0 && own->outer_stack_addr)
		return perl_open_stack(walk, own->outer_stack_addr) ? SCRIPT_ON : SCRIPT_FAILED;
	if (own->call < 0) {
		own->is_done = true;
		walk->piece.code.variant = PERL_IN_MAIN;
		return perl_make_frame(walk, 0);
	}
	if (script_read_block(walk, perl_context_at(own, own->call), PERL_CONTEXT_SUB + 8))
		return SCRIPT_FAILED;
	__u64 type = script_field(walk, PERL_CONTEXT_TYPE);
	__u64 callers_statement_addr = script_field(walk, PERL_CONTEXT_CALLERS_STATEMENT);
	// A call from C has no instruction to return to.
	bool is_entry = !script_field(walk, PERL_CONTEXT_RETURN);
	__u64 frame;

	own->call = (__s32)script_field(walk, PERL_CONTEXT_OUTER_CALL);
	if (PERL_CONTEXT_KIND(type) == PERL_CALLS_EVAL) {
		is_entry &= !(type & PERL_EVAL_IS_BLOCK);
		walk->piece.code.variant =
			script_field(walk, PERL_CONTEXT_REQUIRED) ? PERL_IN_REQUIRE : PERL_IN_EVAL;
		frame = perl_make_frame(walk, 0);
	} else if (PERL_CONTEXT_KIND(type) == PERL_CALLS_SUB && (type & PERL_SUB_IS_REPEATED)) {
		return SCRIPT_ON;
	} else if (PERL_CONTEXT_KIND(type) == PERL_CALLS_SUB ||
		   PERL_CONTEXT_KIND(type) == PERL_CALLS_FORMAT) {
		frame = perl_step_out_of_sub(walk, callers_statement_addr);
	} else {
		return SCRIPT_FAILED;
	}
	own->statement_addr = callers_statement_addr;
	// The innermost context has no sub as it begins and ends.
	if (!frame)
		return own->is_past_leaf ? SCRIPT_FAILED : SCRIPT_ON;
	return frame | (is_entry ? SCRIPT_IS_ENTRY : 0);
}

// Sets `unhashed` to the name at that address. Returns whether it could be read.
SCRIPT_FUNCTION(perl_open_name)
{
	__u64 length = script_word_at(walk, argument) >> 32;
	__u8 flags;

	walk->unhashed = (struct script_span){ 0 };
	if (script_read(walk, &flags, 1, argument + PERL_NAME_BYTES + length + 1))
		return 0;
	walk->unhashed = script_span(argument + PERL_NAME_BYTES, length, SCRIPT_MAX_TEXT_BYTES);
	// Any other is in Latin-1.
	walk->unhashed.character_bytes = !(flags & PERL_NAME_IS_UTF8);
	return 1;
}

// The address of that package's name, or 0.
SCRIPT_FUNCTION(perl_name_of_package)
{
	script_read_block(walk, argument, PERL_VALUE_CONTENTS + 8);
	__u64 flags = script_field(walk, PERL_VALUE_FLAGS);
	__u64 extra_addr = walk->block[0] + PERL_HASH_EXTRA;

	if (PERL_TYPE(flags) != PERL_HASH || !(flags & PERL_HASH_HAS_EXTRA))
		return 0;
	if (perl_layout(walk)->minor < PERL_FIRST_WITH_EXTRA_IN_BODY)
		extra_addr = script_field(walk, PERL_VALUE_CONTENTS) +
			     (script_word_at(walk, walk->block[0] + PERL_HASH_LAST_BUCKET) + 1) *
				     sizeof(__u64);
	script_read_block(walk, extra_addr, PERL_EXTRA_NAME_COUNT + 4);
	__u64 name_addr = script_field(walk, PERL_EXTRA_NAME);

	return (__u32)script_field(walk, PERL_EXTRA_NAME_COUNT) ? script_word_at(walk, name_addr)
								: name_addr;
}

// Returns whether the name of the last frame's file could be read.
SCRIPT_FUNCTION(perl_describe_file)
{
	const struct perl_walk *own = perl_own(walk);
	struct script_span *file = &walk->parts[SCRIPT_FILE];

	if (own->file_is_glob) {
		if (!perl_open_name(walk, perl_glob_field(walk, own->file_addr, PERL_GLOB_NAME)) ||
		    walk->unhashed.bytes < 2)
			return 0;
		*file = (struct script_span){ walk->unhashed.address + 2, walk->unhashed.bytes - 2,
					      0 };
		return 1;
	}
	file->address = own->file_addr;
	SCRIPT_LOOP(__u64 i = 0; i < SCRIPT_MAX_TEXT_BYTES / SCRIPT_HASH_STEP_BYTES; i++)
	{
		long length = script_read_string(walk, file->address + file->bytes);

		if (length < 0)
			return 0;
		file->bytes += (__u32)length;
		if (length != SCRIPT_HASH_STEP_BYTES)
			break;
	}
	return 1;
}

SCRIPT_FUNCTION(perl_describe)
{
	struct perl_walk *own = perl_own(walk);

	walk->piece.code.first_line = 0;
	if (own->file_addr && !perl_describe_file(walk, 0))
		return 0;
	// Code must have a part to be sent.
	walk->parts[SCRIPT_NAME].address = own->contexts_addr;
	if (walk->piece.code.variant != PERL_IN_SUB)
		return 1;
	if (own->glob_addr) {
		own->name_addr = perl_glob_field(walk, own->glob_addr, PERL_GLOB_NAME);
		own->package_addr = perl_glob_field(walk, own->glob_addr, PERL_GLOB_PACKAGE);
	}
	perl_open_name(walk, perl_name_of_package(walk, own->package_addr));
	walk->parts[SCRIPT_OWNER] = walk->unhashed;
	perl_open_name(walk, own->name_addr);
	walk->parts[SCRIPT_NAME] = walk->unhashed;
	return walk->unhashed.address != 0;
}

DEFINE_SCRIPT_WALK(perl)
