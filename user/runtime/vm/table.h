// The names of one piece of code: a compiled function, an interpreted one, or a blob of stubs. A
// worker sends the header, then the three arrays and the text.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

#define VM_MAX_SCOPES 0xffff
#define VM_MAX_INLINE_DEPTH 256
#define VM_MAX_TEXT_BYTES 4096 // of one name

struct vm_table_header {
	uint32_t point_count;
	uint32_t scope_count; // 0 if the code is gone
	uint32_t function_count;
	uint32_t text_bytes;
	// The offsets that the code has. See vm_frame_offset().
	uint32_t start;
	uint32_t end;
	// Each point holds back to the one before it. Otherwise it holds only for its own call.
	uint16_t points_are_ranges;
	uint16_t may_hide_calls; // where no point holds, calls may have been inlined
};

// The scope that holds just before an offset. They are in the order of their offsets. Where none
// holds, the first scope does.
struct vm_point {
	uint32_t offset;
	uint32_t scope;
};

// A line of a function, and the calls that it was inlined into.
struct vm_scope {
	uint32_t line;	 // 0 if it is not known
	uint16_t caller; // an earlier scope plus one, or 0
	uint16_t function;
};

struct vm_function {
	uint32_t name; // these two are offsets in the text
	uint32_t file;
	uint32_t start_line;
};

// One that a worker is making. All zeros is an empty one, which says that the code is gone.
struct vm_table {
	struct vm_table_header header; // but for its counts
	VEC(struct vm_point) points;
	struct pool scopes;
	VEC(struct vm_function) functions;
	struct buffer text;
};

// Leaves an empty table.
void vm_table_free(struct vm_table *table);
// Both return the index. Equal scopes are one.
uint16_t vm_table_add_function(struct vm_table *table, const char *name, const char *file,
			       uint32_t start_line);
uint32_t vm_table_add_scope(struct vm_table *table, struct vm_scope scope);
void vm_table_put(const struct vm_table *table, struct buffer *out);
