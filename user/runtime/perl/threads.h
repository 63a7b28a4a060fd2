// Finding a thread's Perl interpreter.
#pragma once

#include "runtime/perl/layout.h"
#include "runtime/script/tls.h"

// Where a thread finds the variables of its interpreter.
enum perl_threads {
	PERL_UNTHREADED, // they are global
	PERL_BY_KEY,	 // the interpreter is its value of a pthread key
	PERL_BY_TLS,	 // the interpreter is in a thread-local variable
};

// Its addresses count from the file's load bias.
struct perl_layout {
	struct tls_place tls;
	__u32 interpreter; // the key's address, or the offset of the thread-local variable
	// Their addresses, or else their offsets in the interpreter.
	__u32 statement;
	__u32 stack;
	__u8 threads; // enum perl_threads
	__u8 minor;
};

struct perl_walk {
	__u64 contexts_addr;
	__u64 outer_stack_addr;
	__s64 call; // the index of the next context that is a call, or less than 0
	// Where the next frame is running, or 0 if that is not known.
	__u64 statement_addr;
	bool is_past_leaf;
	bool is_done;
	// Of the last frame.
	bool file_is_glob;
	__u64 file_addr;
	__u64 glob_addr; // or else the next two
	__u64 name_addr;
	__u64 package_addr;
	__u64 hashed_file_addr;
	__u64 file_hash;
};

SCRIPT_TYPES(perl);

enum perl_kept {
	PERL_INTERPRETER_SLOT, // where the thread has the address of its interpreter
};

// glibc's record of a thread lies around the thread pointer, and has the values of the first keys,
// each after a counter. Where differs by release, but a pointer to them comes right after them.
#define PERL_THREAD_RECORD_REACH 2048
#define PERL_DIRECT_KEYS 32
#define PERL_KEY_BYTES 16ULL
#define PERL_SEARCH_WORDS 16

// Looks for that pointer in the words from that address. Gives its value, or 0.
SCRIPT_FUNCTION(perl_search_keys)
{
	script_read_block(walk, argument, PERL_SEARCH_WORDS * sizeof(__u64));
#pragma GCC unroll 16
	for (__u64 i = 0; i < PERL_SEARCH_WORDS; i++) {
		if (walk->block[i] ==
		    argument + i * sizeof(__u64) - PERL_DIRECT_KEYS * PERL_KEY_BYTES)
			return walk->block[i];
	}
	return 0;
}

SCRIPT_FUNCTION(perl_find_slot)
{
	const struct perl_layout *layout = perl_layout(walk);

	if (layout->threads == PERL_BY_TLS)
		return tls_find_block(walk, &layout->tls) + layout->interpreter;
	__u64 key = (__u32)script_word_at(walk, walk->process.base_addr + layout->interpreter);

	SCRIPT_LOOP(__s64 at = -PERL_THREAD_RECORD_REACH; at < PERL_THREAD_RECORD_REACH;
		    at += PERL_SEARCH_WORDS * sizeof(__u64))
	{
		__u64 keys_addr = perl_search_keys(walk, walk->thread_pointer + at);

		if (keys_addr)
			return key < PERL_DIRECT_KEYS
				       ? keys_addr + key * PERL_KEY_BYTES + sizeof(__u64)
				       : 0;
	}
	return 0;
}

// What the layout's `statement` and `stack` count from in this thread.
STEP_INLINE __u64 perl_find_variables(struct script_walk *walk)
{
	if (perl_layout(walk)->threads == PERL_UNTHREADED)
		return walk->process.base_addr;
	if (!walk->kept[PERL_INTERPRETER_SLOT])
		walk->kept[PERL_INTERPRETER_SLOT] = perl_find_slot(walk, 0);
	return script_word_at(walk, walk->kept[PERL_INTERPRETER_SLOT]);
}
