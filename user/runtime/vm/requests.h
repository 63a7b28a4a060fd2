// A runtime's processes in a capture, and the requests about them that are on their way to the
// worker.
#pragma once

#include "base/backoff.h"
#include "base/hash.h"
#include "runtime/vm/client.h"
#include "runtime/vm/codes.h"

enum vm_state {
	VM_STARTING, // its facts have not been read
	VM_READY,
	VM_REFUSED, // it keeps its native frames
	VM_ABSENT,  // the runtime is not in that file, so this goes with its last request
};

struct vm {
	struct vm_address address;
	enum vm_state state;
	bool is_chosen; // a process with two runtimes has only one that steps
	bool is_in_kernel;
	unsigned open_requests; // it is not forgotten while it has any
	struct hashmap awaited; // the request that will bring a table, by the key of its code
	uint32_t unloads;	// see vm_client_call()
	uint64_t unloads_since_ns;

	// The thread writes these. Once the state is VM_READY, `facts` no longer changes.
	struct vm_facts facts;
	bool has_facts;
	bool is_absent;
	unsigned failed_attaches;
	struct backoff stalls;
};

struct vms {
	struct runtime_host *host;
	const struct vm_kind *kind;
	struct hashmap by_exec_id;
	struct hashmap other_files; // see vm_file_key(); those that turned out not to have it
	struct vm_codes codes;
	struct vm_client client; // for the thread
};

static inline uint64_t vm_file_key(const struct mapped_file *file)
{
	return hash_bytes(&file->identity, sizeof(file->identity));
}

void vm_destroy(struct vms *vms, struct vm *vm);

void vm_request_attach(struct vms *vms, struct vm *vm);
// These two are the operations `step` and `prepare` of runtime/runtime.h.
uint64_t vm_request_walk(struct vms *vms, struct vm *vm, const struct process *process,
			 const struct sample *sample, const struct native_walk *from);
uint64_t vm_request_tables(struct vms *vms, struct vm *vm, struct frames frames);
