// What the kernel needs to read CPython's frames, and what it hands back.
#pragma once

#include "include/runtimes.h"

#define NO_FIELD 0xffff

// Offsets in the interpreter's structs. They come from layouts.h or debug_offsets.h.
struct python_layout {
	__u16 minor; // of the version 3.minor
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame;
	__u16 cframe_frame; // unless this is NO_FIELD, `thread_frame` leads to a struct that has it
	__u16 frame_bytes;  // up to the last field that is read
	__u16 frame_caller;
	__u16 frame_code;
	__u16 frame_position; // a pointer to an instruction, or before 3.11 its place
	__u16 frame_is_entry;
	__u16 frame_owner;
	__u16 code_bytes;      // up to the instructions
	__u16 code_type_bytes; // what the type of code objects gives as their size
	__u16 code_qualified_name;
	__u16 code_file;
	__u16 code_lines;
	__u16 code_first_line;
	__u16 code_first_traceable;
	__u16 code_version; // a number of its own for each code object
	__u16 ascii_characters;
	__u16 other_characters;

	// These are 0 but in a free-threaded build.
	__u16 object_extra; // what each object's header has more
	__u16 string_state_shift;
	// From 3.14 each thread runs its own copy of the instructions.
	__u16 frame_copy; // its index
	__u16 code_copies;
};

#define PYTHON_BLOCK_WORDS 32 // no struct is read further

// These are the same in every version, but for `object_extra` and `string_state_shift`.
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16 // and after it, in a string, its hash and its state
#define PYTHON_TYPE_SIZES 32	// of an object, and after it of each item
#define PYTHON_BYTES_CONTENTS 32
#define PYTHON_NO_HASH (~0ULL)
#define PYTHON_STRING_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_STRING_IS_COMPACT (1 << 5)
#define PYTHON_STRING_IS_ASCII (1 << 6)
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C_STACK 3
#define PYTHON_CODE_TAGS 3ULL		// in the low bits of a frame's pointer to its code
#define PYTHON_FIRST_COPY 8		// in the array of copies
#define PYTHON_FIRST_WITH_BASE_FRAME 15 // each thread then has one that no call owns

// The data of a `struct runtime_process`.
struct python_process {
	__u64 runtime_addr; // of _PyRuntime
	struct python_layout layout;
};

_Static_assert(sizeof(struct python_process) <= sizeof(((struct runtime_process *)0)->data),
	       "no room");

// A Python frame is a code object's id, the index of an instruction, and whether the frame is the
// outermost that one call of the evaluation function runs. With the id 0 it only marks that place.
#define PYTHON_ID_BITS 42
#define PYTHON_POSITION_BITS 17
#define PYTHON_POSITION_UNKNOWN ((1U << PYTHON_POSITION_BITS) - 1)
#define PYTHON_IS_ENTRY 1ULL

static inline __u64 python_frame(__u64 code_id, __u32 position)
{
	return runtime_frame(RUNTIME_python, code_id << (PYTHON_POSITION_BITS + 1) | position << 1);
}

static inline __u64 python_frame_code_id(__u64 frame)
{
	return (frame & FRAME_VALUE_MASK) >> (PYTHON_POSITION_BITS + 1);
}

static inline __u32 python_frame_position(__u64 frame)
{
	return (frame >> 1) & PYTHON_POSITION_UNKNOWN;
}

// A code object may be freed, and its process gone, before the drain. So the first sample that
// meets one sends what names it.
enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PART_COUNT
};

#define PYTHON_PIECE_BYTES 512
#define PYTHON_MAX_TEXT_BYTES 2048
#define PYTHON_MAX_LINES_BYTES 65536

struct python_piece {
	__u64 code_id;
	__u32 first_line;
	__u32 part_bytes;
	__u32 offset; // of this piece in the part
	__u8 part;
	__u8 character_bytes;
	__u16 minor;
};

struct python_piece_record {
	struct record_header header;
	struct python_piece piece;
	__u8 bytes[PYTHON_PIECE_BYTES];
};

static inline __u32 python_piece_bytes(const struct python_piece *piece)
{
	__u32 left = piece->part_bytes - piece->offset;

	return left < PYTHON_PIECE_BYTES ? left : PYTHON_PIECE_BYTES;
}
