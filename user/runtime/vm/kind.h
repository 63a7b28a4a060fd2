// What is particular to one runtime whose names a worker reads (see runtime/vm/vms.h).
#pragma once

#include "elf/elf_file.h"
#include "runtime/runtime.h"
#include "runtime/vm/frames.h"
#include "runtime/vm/memory.h"
#include "runtime/vm/table.h"

// All that sonde knows of one process. A worker finds it once, and gets it back with each request.
struct vm_facts {
	struct stepped_process process; // for the kernel
	// The address of 32 bits that change whenever code may have been replaced, or 0.
	__u64 unload_counter;
	char version[64];
	__u64 own[128]; // a struct of that runtime's
};

// In a worker, during one request.
struct vm_target {
	uint64_t exec_id;
	struct vm_facts facts;
	struct vm_memory memory;
};

// A mapping of the process that has generated code, or code of the runtime's own file.
struct vm_region {
	__u64 start;
	__u64 end;
	__u64 is_generated;
};

struct vm_regions {
	const struct vm_region *items;
	size_t count;
};

struct vm_kind {
	enum runtime_index runtime;
	const char *role;     // of its worker, which is the runtime's name
	const char *title;    // as in "the TITLE of process 7"
	const char *language; // as in "LANGUAGE frames"
	struct runtime_module named;
	struct runtime_module unnamed;
	const char *const *marks; // the names of its VM_MARK frames
	size_t mark_count;
	const char *advice[MISSING_COUNT]; // see struct runtime_tally
	// It steps through every frame that has no sure rule, and not through one range of code.
	bool steps_ruleless;

	// Whether the runtime may be in that file, so that other programs cost no look at theirs.
	bool (*may_be_in)(const struct mapped_file *file, bool has_generated_code);
	// Optional. Changes a stack before its frames are resolved.
	void (*rewrite)(const struct runtime_host *host, struct sample *sample, __u64 *frames,
			bool lacks[MISSING_COUNT]);
	// What `sonde doctor` says. The caller frees it.
	char *(*survey)(const struct vm_facts *facts);

	// The rest run in the worker.

	// Fills in the facts. `bias` turns an address of the file into one of the process. Fails
	// with -ENOEXEC if the runtime is not in the file, with -EAGAIN while it is starting, and
	// with -ENOTSUP if it is one that sonde cannot read.
	int (*attach)(struct vm_target *target, const struct elf_file *file, uint64_t bias,
		      struct error *err);
	// Steps until the walk has a result or leaves the runtime's code. The walk reads its stack
	// with vm_read_copy(). There are regions only for `steps_ruleless`.
	void (*walk)(struct vm_target *target, struct runtime_walk *walk,
		     struct vm_regions regions);
	// Fills in the table of the site's code. False if that code is no longer there.
	bool (*describe)(struct vm_target *target, struct vm_site site, struct vm_table *table);
};

// For the native_read() of a runtime's `walk`.
int vm_read_copy(const struct native_walk *walk, void *to, size_t size, __u64 address);
_Noreturn void vm_worker_main(const struct vm_kind *kind, int argc, char **argv);
