// What the kernel needs to read CPython's frames. Its addresses count from _PyRuntime.
#pragma once

#include "runtime/script/walk.h"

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
