// Asking the worker about a JVM (see runtime/jvm/protocol.h). One thread uses a client.
#pragma once

#include "runtime/jvm/protocol.h"

// Where a JVM is.
struct jvm_address {
	uint32_t pid;
	uint64_t exec_id;
	struct mapped_file *library; // libjvm.so
	uint64_t process_addr;	     // where that is mapped
	uint64_t file_offset;
};

struct jvm_client {
	struct worker *worker;	      // its process starts at the first call
	struct process_memory memory; // of the JVM that was asked about last
	uint64_t exec_id;
};

void jvm_client_init(struct jvm_client *client);
void jvm_client_free(struct jvm_client *client);
// Lets go of the JVM's memory. The next call opens it again.
void jvm_client_close(struct jvm_client *client);

// Both fail as worker_call() does, or with -ESRCH if the process has ended. `*unloads` gets the
// count that changes when classes are unloaded.
int jvm_client_attach(struct jvm_client *client, const struct jvm_address *address,
		      struct jvm_vm *vm, uint32_t *unloads, struct error *err);
// `message` starts with a struct jvm_request, and is replaced by the reply.
int jvm_client_call(struct jvm_client *client, const struct jvm_address *address,
		    struct buffer *message, uint32_t *unloads, struct error *err);

// Whether a mapped file is a JVM, by its name, so that other programs cost no look at their files.
bool jvm_is_library(const struct mapped_file *file);
