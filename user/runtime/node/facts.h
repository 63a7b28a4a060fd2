// What a worker needs to know of one build of V8. It is the runtime's own part of a struct
// vm_facts.
#pragma once

#include "runtime/node/records.h"
#include "runtime/vm/kind.h"

#define NODE_OPERAND_SCALES 3
#define NODE_MAX_BYTECODES 256

// Fields are given by their offsets.
struct node_facts {
	struct node_layout layout;

	__u16 shared_type;
	__u16 script_type;
	__u16 scope_info_type;
	__u16 debug_info_type;
	__u16 first_nonstring_type;

	__u16 shared_scope_info;
	__u16 scope_first_variable; // the index among its fields
	__u16 script_source;
	__u16 script_name; // the offset of its first line follows
	__u16 string_length;
	__u16 string_chars; // or the first field of a string that refers to others
	__u16 array_items;  // of arrays of bytes too

	__u16 bytecode_positions;
	__u16 code_positions; // of baseline code, where each bytecode's instructions end
	__u16 data_literals;
	__u16 data_inlinings;
	__u16 position_has_two_flags;

	__u16 bytecode_count; // 0 if the file does not say how long each is
	__u8 bytecode_sizes[NODE_OPERAND_SCALES * NODE_MAX_BYTECODES];
};

_Static_assert(sizeof(struct node_facts) <= sizeof(((struct vm_facts *)0)->own), "they do not fit");
