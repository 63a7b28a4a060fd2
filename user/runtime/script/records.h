// What the kernel needs to read an interpreter's frames, and what it hands back.
#pragma once

#include "include/runtimes.h"

#define SCRIPT_LAYOUT_BYTES 56

// The data of a `struct runtime_process`.
struct script_process {
	__u64 base_addr;		  // of whatever the layout counts from
	__u8 layout[SCRIPT_LAYOUT_BYTES]; // a struct of that interpreter's
};

_Static_assert(sizeof(struct script_process) <= sizeof(((struct runtime_process *)0)->data),
	       "no room");

// A script frame is the id of its code, a position in that code, and whether the frame is the
// outermost that one call of the evaluation function runs. With the id 0 it only marks that place.
#define SCRIPT_ID_BITS 42
#define SCRIPT_POSITION_BITS 17
#define SCRIPT_POSITION_UNKNOWN ((1U << SCRIPT_POSITION_BITS) - 1)
// The positions of a function in C. Like the one above, they have no line.
#define SCRIPT_IN_INTERPRETER (SCRIPT_POSITION_UNKNOWN - 1)
#define SCRIPT_IN_EXTENSION (SCRIPT_POSITION_UNKNOWN - 2)
#define SCRIPT_IS_ENTRY 1ULL

static inline __u64 script_frame(enum runtime_index runtime, __u64 code_id, __u32 position)
{
	return runtime_frame(runtime, code_id << (SCRIPT_POSITION_BITS + 1) | position << 1);
}

static inline __u64 script_frame_code_id(__u64 frame)
{
	return (frame & FRAME_VALUE_MASK) >> (SCRIPT_POSITION_BITS + 1);
}

static inline __u32 script_frame_position(__u64 frame)
{
	return (frame >> 1) & SCRIPT_POSITION_UNKNOWN;
}

// Code may be freed, and its process gone, before the drain. So the first sample that meets some
// sends what names it, in these parts.
enum script_part {
	SCRIPT_NAME,
	SCRIPT_OWNER, // a class or a package
	SCRIPT_FILE,
	SCRIPT_LINES,
	SCRIPT_LINE_INDEX,
	SCRIPT_PART_COUNT
};

#define SCRIPT_PIECE_BYTES 512
#define SCRIPT_MAX_TEXT_BYTES 2048
#define SCRIPT_MAX_TABLE_BYTES 65536

struct script_header {
	__u64 code_id;
	__u32 first_line;
	__u32 first_position; // what positions count from
	__u16 variant;	      // up to the interpreter
	__u16 parts;	      // a bit for each that the code has
	__u32 padding;
};

struct script_piece {
	struct script_header code;
	__u32 part_bytes;
	__u16 offset; // of this piece in the part
	__u8 part;
	__u8 character_bytes; // of text whose characters are all of one width, else 0
};

struct script_piece_record {
	struct record_header header;
	struct script_piece piece;
	__u8 bytes[SCRIPT_PIECE_BYTES];
};

static inline __u32 script_piece_bytes(const struct script_piece *piece)
{
	__u32 left = piece->part_bytes - piece->offset;

	return left < SCRIPT_PIECE_BYTES ? left : SCRIPT_PIECE_BYTES;
}
