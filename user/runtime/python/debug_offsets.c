// The table is an array of words: a section for each struct, with its size and then its offsets. It
// has no names, and a release may insert words. A release that is newer than any below is read as
// the last one. That is believed only if the words whose values are known are in their places.
#include "runtime/python/debug_offsets.h"

#include <string.h>

#define MAX_WORDS 128
#define MAX_BLOCK_BYTES ((SCRIPT_BLOCK_WORDS - 1) * sizeof(__u64))
#define PLAIN_OBJECT_BYTES 16

enum {
	VERSION = 1,
	IS_FREE_THREADED = 2,
	RUNTIME_INTERPRETERS = 5,
	INTERPRETER_NEXT = 8,
	INTERPRETER_THREADS = 9,
};

// Within their sections.
enum {
	THREAD_NEXT = 2,
	THREAD_FRAME = 4
};
enum {
	FRAME_CALLER = 1,
	FRAME_CODE,
	FRAME_POSITION,
	FRAME_OWNER = 5,
	FRAME_COPY = 7
};
enum {
	CODE_FILE = 1,
	CODE_NAME = 3,
	CODE_LINES,
	CODE_FIRST_LINE,
	CODE_LOCALS = 7,
	CODE_INSTRUCTIONS = 9,
	CODE_COPIES
};
enum {
	OBJECT_TYPE = 1,
	TYPE_NAME = 3
};
enum {
	BYTES_LENGTH = 1,
	BYTES_CONTENTS,
	STRING_STATE = 4,
	STRING_LENGTH,
	STRING_ASCII_BYTES
};

// Where each section starts.
static const struct shape {
	int thread;
	int thread_id;
	int frame;
	int code;
	int object; // that of types follows
	int bytes;  // that of strings follows
} shapes[] = {
	{ 19, 24, 28, 34, 44, 64 }, // 3.13
	{ 22, 27, 31, 39, 50, 74 },
	{ 22, 30, 39, 47, 58, 86 },
};

static bool are_objects_as_known(const __u64 *words, const struct shape *shape)
{
	const __u64 *object = words + shape->object;
	const __u64 *bytes = words + shape->bytes;
	__u64 extra = object[0] - PLAIN_OBJECT_BYTES;

	return extra == (words[IS_FREE_THREADED] ? 16 : 0) &&
	       object[OBJECT_TYPE] == PYTHON_OBJECT_TYPE + extra &&
	       object[TYPE_NAME] == PYTHON_TYPE_SIZES - sizeof(__u64) + extra &&
	       bytes[BYTES_LENGTH] == PYTHON_OBJECT_LENGTH + extra &&
	       bytes[BYTES_CONTENTS] == PYTHON_BYTES_CONTENTS + extra &&
	       bytes[STRING_LENGTH] == PYTHON_OBJECT_LENGTH + extra &&
	       bytes[STRING_STATE] == bytes[STRING_LENGTH] + 2 * sizeof(__u64);
}

// A walk reads each of these structs as far as its last field, in one piece.
static bool fits_in_blocks(const __u64 *words, const struct shape *shape)
{
	const __u64 *frame = words + shape->frame;
	const __u64 *code = words + shape->code;

	return words[shape->thread + THREAD_FRAME] < words[shape->thread_id] &&
	       words[shape->thread_id] < MAX_BLOCK_BYTES && frame[FRAME_OWNER] < MAX_BLOCK_BYTES &&
	       (frame[FRAME_CALLER] | frame[FRAME_CODE]) < frame[FRAME_POSITION] &&
	       frame[FRAME_POSITION] < frame[FRAME_OWNER] &&
	       code[CODE_LINES] < code[CODE_INSTRUCTIONS] &&
	       code[CODE_INSTRUCTIONS] <= MAX_BLOCK_BYTES &&
	       (words[RUNTIME_INTERPRETERS] | words[INTERPRETER_NEXT] |
		words[INTERPRETER_THREADS]) < NO_FIELD;
}

bool python_read_debug_offsets(const void *bytes, size_t size, struct python_layout *out)
{
	const size_t newest = sizeof(shapes) / sizeof(*shapes) - 1;
	__u64 words[MAX_WORDS];

	if (size < sizeof(words) || memcmp(bytes, "xdebugpy", sizeof(*words)) != 0)
		return false;
	memcpy(words, bytes, sizeof(words));
	__u8 minor = (__u8)(words[VERSION] >> 16);
	size_t index = (size_t)minor - PYTHON_FIRST_WITH_OFFSETS;
	const struct shape *shape = &shapes[index < newest ? index : newest];
	const __u64 *frame = words + shape->frame;
	const __u64 *code = words + shape->code;
	bool has_copies = words[IS_FREE_THREADED] && minor >= 14;
	__u16 ascii_bytes = (__u16)words[shape->bytes + STRING_ASCII_BYTES];

	if (!are_objects_as_known(words, shape) || !fits_in_blocks(words, shape))
		return false;
	*out = (struct python_layout){
		.minor = minor,
		.runtime_interpreters = (__u16)words[RUNTIME_INTERPRETERS],
		.interpreter_next = (__u16)words[INTERPRETER_NEXT],
		.interpreter_threads = (__u16)words[INTERPRETER_THREADS],
		.thread_next = (__u16)words[shape->thread + THREAD_NEXT],
		.thread_id = (__u16)words[shape->thread_id],
		.thread_frame = (__u16)words[shape->thread + THREAD_FRAME],
		.cframe_frame = NO_FIELD,
		.frame_bytes = (__u16)(frame[FRAME_OWNER] + 1),
		.frame_caller = (__u16)frame[FRAME_CALLER],
		.frame_code = (__u16)frame[FRAME_CODE],
		.frame_position = (__u16)frame[FRAME_POSITION],
		.frame_is_entry = NO_FIELD,
		.frame_owner = (__u16)frame[FRAME_OWNER],
		.code_bytes = (__u16)code[CODE_INSTRUCTIONS],
		.code_type_bytes = (__u16)code[CODE_INSTRUCTIONS],
		.code_qualified_name = (__u16)code[CODE_NAME],
		.code_file = (__u16)code[CODE_FILE],
		.code_lines = (__u16)code[CODE_LINES],
		.code_first_line = (__u16)code[CODE_FIRST_LINE],
		// The table lacks these two. Each lies just before a field that it has.
		.code_first_traceable = (__u16)(code[has_copies ? CODE_COPIES : CODE_INSTRUCTIONS] -
						2 * sizeof(__u64)),
		.code_version = (__u16)(code[CODE_LOCALS] - sizeof(__u32)),
		.ascii_characters = ascii_bytes,
		.other_characters = (__u16)(ascii_bytes + 2 * sizeof(__u64)),
		.object_extra = (__u16)(words[shape->object] - PLAIN_OBJECT_BYTES),
		.string_state_shift = has_copies ? 6 : 0,
		.frame_copy = has_copies ? (__u16)frame[FRAME_COPY] : 0,
		.code_copies = has_copies ? (__u16)code[CODE_COPIES] : 0,
	};
	return true;
}
