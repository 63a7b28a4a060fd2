// Between sonde and the worker that reads JVMs. Each request comes with a descriptor of the JVM's
// memory, and the worker keeps nothing from one request to the next.
#pragma once

#include "include/native_walk.h"
#include "runtime/jvm/vm.h"
#include "runtime/runtime.h"

#define JVM_WORKER_ROLE "jvm"
// A reply takes no more tables once it is this long.
#define JVM_FULL_REPLY_BYTES (8 << 20)
#define JVM_MAX_REPLY_BYTES (16 << 20)

enum jvm_request_kind {
	JVM_ATTACH,   // the request's binary is libjvm.so; the reply has a struct jvm_vm
	JVM_WALK,     // a struct runtime_walk without frames, and pages of the stack, follow; the
		      // reply has that struct, as far as it is in use
	JVM_DESCRIBE, // struct jvm_wanted follow; the reply has a table for each, until it is full
};

// Each reply ends with the 32 bits at the JVM's `unload_counter`, as they were afterwards.
struct jvm_request {
	__u64 kind;
	struct jvm_vm vm;
	// A place where libjvm.so is mapped.
	__u64 process_addr;
	__u64 file_offset;
};

struct jvm_wanted {
	__u64 frame;
	__u64 method_addr; // for an interpreted one
};

_Noreturn void jvm_worker_main(int argc, char **argv);
