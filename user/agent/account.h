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
	struct complaint truncating[END_COUNT];
	struct complaint over_budget;
	uint64_t memory_check_ns; // when the next is due
};

// Warns of detail that the result lacks.
void account_add(struct account *account, const struct capture_result *result);
// Warns if the budget does not hold. It looks only now and then.
void account_check_memory(struct account *account, const struct capture *capture,
			  size_t budget_bytes);
void account_expose(const struct account *account, const struct capture *capture,
		    struct buffer *out);
