// What the agent has sampled since its start, and what that has cost.
#pragma once

#include "agent/complaint.h"
#include "base/buffer.h"
#include "capture/capture.h"

// All zeros is a start.
struct account {
	struct sample_totals totals;
	uint64_t frames;
	uint64_t frames_named;
	uint64_t names_shed;
	struct complaint shedding_stacks;
	struct complaint shedding_names;
	struct complaint losing;
};

// Warns of detail that the result lacks.
void account_add(struct account *account, const struct capture_result *result);
void account_expose(const struct account *account, const struct capture *capture,
		    struct buffer *out);
