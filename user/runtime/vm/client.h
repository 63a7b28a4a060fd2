// Asking the worker about a process (see runtime/vm/protocol.h). One thread uses a client.
#pragma once

#include "runtime/vm/protocol.h"

// Where a process has its runtime.
struct vm_address {
	uint32_t pid;
	uint64_t exec_id;
	struct mapped_file *library;
	uint64_t process_addr; // where that is mapped
	uint64_t file_offset;
};

struct vm_client {
	struct worker *worker;	      // its process starts at the first call
	struct process_memory memory; // of the process that was asked about last
	uint64_t exec_id;
};

void vm_client_init(struct vm_client *client, const struct vm_kind *kind);
void vm_client_free(struct vm_client *client);
// Lets go of the process's memory. The next call opens it again.
void vm_client_close(struct vm_client *client);

// Both fail as worker_call() does, or with -ESRCH if the process has ended. `*unloads` gets the
// count that changes when code may have been replaced.
int vm_client_attach(struct vm_client *client, const struct vm_address *address,
		     struct vm_facts *facts, uint32_t *unloads, struct error *err);
// `message` starts with a struct vm_request, and is replaced by the reply.
int vm_client_call(struct vm_client *client, const struct vm_address *address,
		   struct buffer *message, uint32_t *unloads, struct error *err);
