// What a language runtime has made of a capture's samples.
#pragma once

#include <stdbool.h>

#include "sampler/sample.h"

// What a sample can lack.
enum missing {
	MISSING_FRAMES,
	MISSING_NAMES,
	MISSING_INLINING,
	MISSING_OLDER_FRAMES,
	MISSING_COUNT
};

struct runtime_tally {
	const char *name;
	char versions[256]; // those that were seen, as far as they fit
	uint64_t samples;   // that ran its code
	uint64_t missing[MISSING_COUNT];
	// Static, or null. It follows "N% of samples" in a summary.
	const char *advice[MISSING_COUNT];
};

void runtime_tally_add(struct runtime_tally *tally, const struct sample *sample,
		       const bool lacks[MISSING_COUNT]);
void runtime_tally_add_version(struct runtime_tally *tally, const char *version);
// As users see it.
const char *missing_name(enum missing missing);
