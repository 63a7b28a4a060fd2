// Between sonde and the worker that reads a runtime's processes. Each request comes with a
// descriptor of the process's memory.
#pragma once

#include "runtime/vm/kind.h"

// A reply takes no more tables once it is this long.
#define VM_FULL_REPLY_BYTES (8 << 20)
#define VM_MAX_REPLY_BYTES (16 << 20)

enum vm_request_kind {
	// The request's binary is the runtime's file. The reply has a struct vm_facts.
	VM_ATTACH,
	// A struct runtime_walk without frames follows, then the count of struct vm_region in 64
	// bits, those, and pages of the stack. The reply has the first struct, as far as it is in
	// use.
	VM_WALK,
	// struct vm_site follow. The reply has a table for each, until it is full.
	VM_DESCRIBE,
};

// Each reply ends with the 32 bits at the facts' `unload_counter`, as they were afterwards.
struct vm_request {
	__u64 kind;
	__u64 exec_id;
	struct vm_facts facts;
	// A place where the runtime's file is mapped.
	__u64 process_addr;
	__u64 file_offset;
};
