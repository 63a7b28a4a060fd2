// The names of one piece of a JVM's code, as a worker sends them: an nmethod, an interpreted
// method, or a blob of stubs. The header is followed by the three arrays and the text.
#pragma once

#include <stdint.h>

#define JVM_MAX_SCOPES 0xffff
#define JVM_MAX_INLINE_DEPTH 256
#define JVM_MAX_TEXT_BYTES 4096 // of one name

struct jvm_table_header {
	uint32_t point_count;
	uint32_t scope_count; // 0 if the code is gone
	uint32_t function_count;
	uint32_t text_bytes;
	// The offsets that the code has. See jvm_frame_offset().
	uint32_t start;
	uint32_t end;
	// Each point holds back to the one before it. Otherwise it holds only for its own call.
	uint32_t points_are_ranges;
};

// The scope that holds just before an offset. They are in the order of their offsets. Where none
// holds, the first scope does.
struct jvm_point {
	uint32_t offset;
	uint32_t scope;
};

// A line of a method, and the calls that it was inlined into.
struct jvm_scope {
	uint32_t line;	 // 0 if it is not known
	uint16_t caller; // an earlier scope plus one, or 0
	uint16_t function;
};

struct jvm_function {
	uint32_t name; // these two are offsets in the text
	uint32_t file;
	uint32_t start_line;
};
