// Reads long lists of mappings in the background: one at a time, and at a limited rate, so that
// neither their memory nor their CPU time depends on how many processes have them.
#pragma once

#include "base/error.h"
#include "proc/listing.h"

struct lister_options {
	size_t max_list_bytes;
	uint64_t lines_per_second;
	// The process's listing has been read. It also comes, with an error, when the lister ends.
	void (*listed)(void *context, struct process *process);
	void *context;
};

struct lister;

int lister_create(const struct lister_options *options, struct lister **out, struct error *err);
void lister_destroy(struct lister *lister);

// Reads `process->code.listing`. The process must last until then.
void lister_submit(struct lister *lister, struct process *process);
// From now on the rate has no limit.
void lister_hurry(struct lister *lister);

// Readable when there is something to collect.
int lister_fd(const struct lister *lister);
// Call it about once a second besides, for those that wait for their turn.
void lister_collect(struct lister *lister);
