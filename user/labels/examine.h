// Finding out, for one process, where its labels are and which service it is. This may wait for
// the process, so it runs in the background. A worker parses what the process has written.
#pragma once

#include "base/hashmap.h"
#include "include/labels.h"
#include "labels/facts.h"
#include "proc/files.h"
#include "worker/worker.h"

#define LABEL_WORKER_ROLE "labels"
#define MAX_SERVICE_BYTES 128

// All zeros is a start. One thread uses it.
struct examiner {
	struct worker *worker;
};

struct examined_file {
	struct mapped_file *file; // held
	uint64_t code_addr;	  // in the process, of its offset 0
	struct label_facts facts;
	bool has_facts;
};

struct examination {
	uint32_t pid;
	VEC(struct examined_file) files;
	bool has_musl;

	struct label_places places;
	char service[MAX_SERVICE_BYTES]; // "" if it names none
};

// Fills in the facts that are missing, and the last two fields.
void examine(struct examiner *examiner, struct examination *work);

_Noreturn void label_worker_main(int argc, char **argv);
// What the worker makes of a published context. The caller frees it.
char *service_of_context(const void *bytes, size_t size);
