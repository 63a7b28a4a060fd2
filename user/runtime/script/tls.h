// Finding the thread-local variables of an interpreter's file in a thread.
#pragma once

#include "runtime/script/walk.h"

enum tls_model {
	TLS_ABSENT,
	TLS_FIXED,  // they are at `offset` from the thread pointer
	TLS_OFFSET, // the dynamic loader has put what to add to that into the slot
	TLS_MODULE, // it has put their index in the thread's vector of blocks there
};

struct tls_place {
	__u8 model;
	__u8 entry_bytes; // of that vector
	__u16 bytes;	  // of the variables
	__s32 offset;
	__u32 slot_addr; // in the file's addresses
};

// Of the pointer to the vector, from the thread pointer.
#ifdef SONDE_X86_64
#define TLS_VECTOR_OFFSET 8
#else
#define TLS_VECTOR_OFFSET 0
#endif

// The process's `base_addr` must be the file's load bias. A thread that has not used the variables
// may give an address that is not theirs, so the caller checks what it finds there.
STEP_INLINE __u64 tls_find_block(struct script_walk *walk, const struct tls_place *place)
{
	if (place->model == TLS_FIXED)
		return walk->thread_pointer + place->offset;
	__u64 slot = script_word_at(walk, walk->process.base_addr + place->slot_addr);

	if (place->model == TLS_OFFSET)
		return walk->thread_pointer + place->offset + slot;
	return script_word_at(walk, script_word_at(walk, walk->thread_pointer + TLS_VECTOR_OFFSET) +
					    slot * place->entry_bytes);
}
