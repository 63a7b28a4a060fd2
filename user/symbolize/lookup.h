// Names a batch of addresses from all the sources that a binary has.
#pragma once

#include "dwarf/frame_table.h"
#include "symbolize/sources.h"

struct lookup {
	struct frame_table table;
	uint64_t *function_starts; // for each address that has no frames
	// Where the names came from and why there are no more; and how to get more.
	struct error origin;
	bool is_degraded; // debug information that it has could not be used
};

// Fills `out`, which borrows the batch.
void lookup_run(struct sources *sources, struct address_batch batch, bool skip_dwarf,
		struct lookup *out);
void lookup_free(struct lookup *lookup);
