// What a capture gives for one stretch of time.
#pragma once

#include "include/sample.h"
#include "profile/profile.h"

struct sample_totals {
	uint64_t samples; // the lost ones too
	uint64_t ends[END_COUNT];
	uint64_t lost[LOST_REASON_COUNT];
	uint64_t walked_in_kernel;
	uint64_t finished_in_userspace;
};

// Strings are those of the profile.
struct module_summary {
	uint32_t path;
	uint32_t build_id;
	uint32_t origin; // where its symbols came from, or why there are none
	uint32_t remedy;
	uint64_t samples;	  // with a frame in it
	uint64_t unnamed_samples; // with a frame in it that has no name
	uint64_t unnamed_ns;
	uint64_t unnamed_self_ns; // of those whose innermost frame is such a one
};

struct capture_result {
	struct profile *profile;
	struct sample_totals totals;
	struct sample_totals times; // the same by weight
	// Each frame counts once for each sample.
	uint64_t frames;
	uint64_t frames_named;
	bool names_shed;		    // some were not waited for
	VEC(struct module_summary) modules; // the most sampled first
};

void capture_result_destroy(struct capture_result *result);
DEFINE_AUTO(capture_result);

uint64_t totals_complete(const struct sample_totals *totals);
uint64_t totals_lost(const struct sample_totals *totals);
uint64_t totals_truncated(const struct sample_totals *totals);

// The reasons as users see them. The name of an end that is no truncation is NULL.
const char *stack_end_name(enum stack_end end);
const char *stack_end_meaning(enum stack_end end);
const char *lost_reason_name(enum lost_reason reason);
