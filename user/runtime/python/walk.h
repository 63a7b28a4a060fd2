// The steps of reading a thread's Python frames. The kernel takes them at a sample, and user space
// for a thread that is still asleep when a capture ends. The includer defines python_read() and
// python_hash_part().
#pragma once

#include "include/compiler.h"
#include "runtime/python/records.h"

#define PYTHON_MAX_THREADS 1024
// Some frames are left out, so there are more steps than frames.
#define PYTHON_MAX_STEPS (MAX_INTERPRETED_FRAMES + 256)
#define PYTHON_HASH_STEP_BYTES ((PYTHON_BLOCK_WORDS - 1) * 8ULL)
#define PYTHON_MAX_HASH_STEPS (PYTHON_MAX_TEXT_BYTES / PYTHON_HASH_STEP_BYTES + 1)
// A thread's id is its pthread_t, which lies at its thread pointer or just below.
#define PYTHON_THREAD_ID_REACH 4096

struct python_walk {
	struct python_process process;
	__u64 exec_id;
	__u64 thread_pointer;
	// Where the search and the walk have got to.
	__u64 interpreter_addr;
	__u64 thread_addr;
	__u64 frame_addr;
	__u64 code_type_addr; // 0 until a frame has shown it, in this walk or one before
	// Of the last frame's code.
	struct python_piece piece;
	__u64 part_addrs[PYTHON_PART_COUNT];
	__u64 last_file_addr;
	__u64 last_file_hash;
	// The part that is being hashed.
	__u64 hash;
	__u64 unhashed_addr;
	__u64 unhashed_bytes;

	__u64 block[PYTHON_BLOCK_WORDS]; // the struct that was read last
};

// Returns 0 on success.
STEP_INLINE long python_read(struct python_walk *walk, void *to, __u32 size, __u64 address);
// Calls python_start_hash(), and then python_hash_step() until it is over. Returns `hash`.
STEP_INLINE __u64 python_hash_part(struct python_walk *walk, __u8 part);

// 0 if it cannot be read.
STEP_INLINE __u64 python_word_at(struct python_walk *walk, __u64 address)
{
	__u64 word = 0;

	return python_read(walk, &word, sizeof(word), address) ? 0 : word;
}

STEP_INLINE long python_read_block(struct python_walk *walk, __u64 address, __u32 size)
{
	return python_read(walk, walk->block, size % sizeof(walk->block), address);
}

// A field that is less than a word is in the low bits.
STEP_INLINE __u64 python_field(const struct python_walk *walk, __u32 offset)
{
	return walk->block[offset / 8 % PYTHON_BLOCK_WORDS] >> (offset % 8 * 8);
}

// Sets `frame_addr` if the thread state at that address is this thread's, and is running code.
STEP_INLINE int python_try_thread(struct python_walk *walk, __u64 thread_addr)
{
	const struct python_layout *layout = &walk->process.layout;

	walk->frame_addr = walk->last_file_addr = 0;
	// In every version the id comes after the frame.
	if (python_read_block(walk, thread_addr, layout->thread_id + sizeof(__u64)) ||
	    walk->thread_pointer - python_field(walk, layout->thread_id) >= PYTHON_THREAD_ID_REACH)
		return 0;
	walk->frame_addr = python_field(walk, layout->thread_frame);
	if (walk->frame_addr && layout->cframe_frame != NO_FIELD)
		walk->frame_addr = python_word_at(walk, walk->frame_addr + layout->cframe_frame);
	return walk->frame_addr != 0;
}

STEP_INLINE void python_start_search(struct python_walk *walk)
{
	walk->thread_addr = walk->frame_addr = 0;
	walk->interpreter_addr = python_word_at(
		walk, walk->process.runtime_addr + walk->process.layout.runtime_interpreters);
}

// Tries the next thread state of all the interpreters. Returns whether the search is over.
STEP_INLINE int python_search_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 interpreter_addr = walk->interpreter_addr;

	if (walk->thread_addr) {
		walk->thread_addr = python_word_at(walk, walk->thread_addr + layout->thread_next);
	} else if (interpreter_addr) {
		walk->thread_addr =
			python_word_at(walk, interpreter_addr + layout->interpreter_threads);
		walk->interpreter_addr =
			python_word_at(walk, interpreter_addr + layout->interpreter_next);
	} else {
		return 1;
	}
	return walk->thread_addr && python_try_thread(walk, walk->thread_addr);
}

// A program that embeds Python may have the type at an address of its own, and a fork has not yet
// mapped the page with the type's name. So the type is told by the sizes of its objects.
STEP_INLINE int python_is_code_type(struct python_walk *walk, __u64 type_addr)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 instruction_bytes = layout->frame_owner == NO_FIELD ? 0 : 2;
	__u64 sizes_addr = type_addr + PYTHON_TYPE_SIZES + layout->object_extra;

	if (type_addr != walk->code_type_addr &&
	    python_word_at(walk, sizes_addr) == layout->code_type_bytes &&
	    python_word_at(walk, sizes_addr + 8) == instruction_bytes)
		walk->code_type_addr = type_addr;
	return type_addr && type_addr == walk->code_type_addr;
}

// Sets up `piece` for the start of a part of the last frame's code. Returns the address of that
// part's bytes, or 0 if it cannot be read.
STEP_INLINE __u64 python_open_part(struct python_walk *walk, __u8 part, __u64 object_addr)
{
	const struct python_layout *layout = &walk->process.layout;
	int is_text = part != PYTHON_LINES;
	__u64 max_bytes = is_text ? PYTHON_MAX_TEXT_BYTES : PYTHON_MAX_LINES_BYTES;

	if (python_read_block(walk, object_addr + PYTHON_OBJECT_LENGTH + layout->object_extra,
			      is_text ? 20 : 8))
		return 0;
	__u32 state = (__u32)walk->block[2] >> layout->string_state_shift % 32;
	__u64 character_bytes = is_text ? PYTHON_STRING_WIDTH(state) : 1;
	// A subclass of str keeps its characters elsewhere.
	__u64 bytes = is_text && !(state & PYTHON_STRING_IS_COMPACT)
			      ? 0
			      : walk->block[0] * character_bytes;

	walk->piece.part = part;
	walk->piece.character_bytes = (__u8)character_bytes;
	walk->piece.part_bytes = (__u32)(bytes < max_bytes ? bytes : max_bytes);
	walk->piece.offset = 0;
	if (!is_text)
		return object_addr + PYTHON_BYTES_CONTENTS + layout->object_extra;
	return object_addr + (state & PYTHON_STRING_IS_ASCII ? layout->ascii_characters
							     : layout->other_characters);
}

// All of a name or a file's name counts, and the start of a line table.
STEP_INLINE void python_start_hash(struct python_walk *walk, __u8 part, __u64 object_addr)
{
	walk->unhashed_addr = python_open_part(walk, part, object_addr);
	walk->hash = walk->unhashed_bytes = walk->unhashed_addr ? walk->piece.part_bytes : 0;
	if (part == PYTHON_LINES) {
		if (walk->unhashed_bytes > PYTHON_HASH_STEP_BYTES)
			walk->unhashed_bytes = PYTHON_HASH_STEP_BYTES;
	} else if (walk->block[1] != PYTHON_NO_HASH) {
		// Python has hashed this string itself, as it has most names.
		walk->hash = walk->block[1];
		walk->unhashed_bytes = 0;
	}
}

// Returns whether the hash is finished.
STEP_INLINE int python_hash_step(struct python_walk *walk)
{
	__u64 left = walk->unhashed_bytes;
	__u64 bytes = left < PYTHON_HASH_STEP_BYTES ? left : PYTHON_HASH_STEP_BYTES;
	__u64 hash = walk->hash;

	__builtin_memset(walk->block, 0, sizeof(walk->block));
	if (!bytes || python_read_block(walk, walk->unhashed_addr, (__u32)bytes))
		return 1;
	// Old verifiers refuse a loop that ends with the bytes.
	for (int i = 0; i < PYTHON_BLOCK_WORDS; i++)
		hash = mix(hash, walk->block[i]);
	walk->hash = hash;
	walk->unhashed_addr += bytes;
	walk->unhashed_bytes = left - bytes;
	return left == bytes;
}

// Before 3.12 a code object has no number, so it is told from the one that had its address before
// by what it holds.
STEP_INLINE __u64 python_hash_contents(struct python_walk *walk)
{
	if (walk->part_addrs[PYTHON_FILE] != walk->last_file_addr) {
		walk->last_file_addr = walk->part_addrs[PYTHON_FILE];
		walk->last_file_hash = python_hash_part(walk, PYTHON_FILE);
	}
	__u64 hash = mix(walk->last_file_hash, python_hash_part(walk, PYTHON_NAME));

	return mix(hash, python_hash_part(walk, PYTHON_LINES));
}

// With the code object in the block. Its address alone will not do, since that is soon used again.
STEP_INLINE void python_identify_code(struct python_walk *walk, __u64 code_addr)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 id = mix(walk->exec_id, code_addr);

	walk->part_addrs[PYTHON_NAME] = python_field(walk, layout->code_qualified_name);
	walk->part_addrs[PYTHON_FILE] = python_field(walk, layout->code_file);
	walk->part_addrs[PYTHON_LINES] = python_field(walk, layout->code_lines);
	walk->piece.first_line = (__u32)python_field(walk, layout->code_first_line);
	walk->piece.minor = layout->minor;
	id = mix(mix(id, walk->part_addrs[PYTHON_NAME]), walk->piece.first_line);
	id = mix(id, layout->code_version != NO_FIELD
			     ? (__u32)python_field(walk, layout->code_version)
			     : python_hash_contents(walk));
	walk->piece.code_id = mix(id, 0) >> (64 - PYTHON_ID_BITS) ?: 1;
}

#define PYTHON_BAD_FRAME 1 // which no Python frame is

// Reads the frame at `frame_addr` and moves on to its caller. Gives a Python frame, 0 for a frame
// that Python's own tracebacks leave out, or PYTHON_BAD_FRAME.
STEP_INLINE __u64 python_frame_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	const __u64 mark = python_frame(0, 0) | PYTHON_IS_ENTRY;

	if (python_read_block(walk, walk->frame_addr, layout->frame_bytes))
		return PYTHON_BAD_FRAME;
	__u64 code_addr = python_field(walk, layout->frame_code) & ~PYTHON_CODE_TAGS;
	__u32 copy = layout->code_copies ? (__u32)python_field(walk, layout->frame_copy) : 0;
	__s64 position = (__s64)python_field(walk, layout->frame_position);
	__u8 owner = (__u8)python_field(walk, layout->frame_owner);
	int has_owner = layout->frame_owner != NO_FIELD;
	int is_entry = layout->frame_is_entry != NO_FIELD
			       ? (__u8)python_field(walk, layout->frame_is_entry) != 0
			       : !has_owner;

	walk->frame_addr = python_field(walk, layout->frame_caller);
	if (has_owner && owner == PYTHON_OWNED_BY_C_STACK)
		return walk->frame_addr || layout->minor < PYTHON_FIRST_WITH_BASE_FRAME ? mark : 0;
	if (python_read_block(walk, code_addr, layout->code_bytes) ||
	    !python_is_code_type(walk,
				 python_field(walk, PYTHON_OBJECT_TYPE + layout->object_extra)))
		return PYTHON_BAD_FRAME;
	__u64 instructions_addr = code_addr + layout->code_bytes;

	if (copy)
		instructions_addr =
			python_word_at(walk, python_field(walk, layout->code_copies) +
						     PYTHON_FIRST_COPY + copy * sizeof(__u64));
	// Only 3.10 counts in instructions, and not in bytes.
	position = has_owner ? (position - (__s64)instructions_addr) >> 1
			     : (__s32)position >> (layout->minor != 10);
	if (has_owner && owner != PYTHON_OWNED_BY_GENERATOR &&
	    position < (__s32)python_field(walk, layout->code_first_traceable))
		return is_entry ? mark : 0;
	if (position < 0)
		position = 0;
	if (position > PYTHON_POSITION_UNKNOWN)
		position = PYTHON_POSITION_UNKNOWN;
	python_identify_code(walk, code_addr);
	return python_frame(walk->piece.code_id, (__u32)position) |
	       (is_entry ? PYTHON_IS_ENTRY : 0);
}
