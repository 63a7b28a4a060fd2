// The JVMs of a capture, and the requests about them that are on their way to the worker.
#pragma once

#include "base/backoff.h"
#include "runtime/jvm/client.h"
#include "runtime/jvm/codes.h"

#define JVM_FLAG_ADVICE                                                                            \
	"For those, start it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."

enum jvm_state {
	JVM_STARTING, // its tables have not been read
	JVM_READY,
	JVM_REFUSED, // it keeps its native frames
};

struct jvm {
	struct jvm_address address;
	enum jvm_state state;
	bool is_in_kernel;
	unsigned open_requests; // it is not forgotten while it has any
	struct hashmap awaited; // the request that will bring a table, by the key of its code
	uint32_t unloads;	// see jvm_client_call()
	uint64_t unloads_since_ns;

	// The thread writes these. Once the state is JVM_READY, `vm` no longer changes.
	struct jvm_vm vm;
	bool has_vm;
	unsigned failed_attaches;
	struct backoff stalls;
};

struct jvms {
	struct runtime_host *host;
	struct hashmap by_exec_id;
	struct jvm_codes codes;
	struct jvm_client client; // for the thread
	struct pool warnings;	  // that have been given
};

void jvm_request_attach(struct jvms *jvms, struct jvm *jvm);
// These two are the operations `step` and `prepare` of runtime/runtime.h.
uint64_t jvm_request_walk(struct jvms *jvms, struct jvm *jvm, const struct sample *sample,
			  const struct native_walk *from);
uint64_t jvm_request_tables(struct jvms *jvms, struct jvm *jvm, struct frames frames);
