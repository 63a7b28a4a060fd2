// What the agent has sampled since its start, and what that has cost.
#pragma once

#include "base/buffer.h"
#include "base/log_limit.h"
#include "capture/capture.h"

struct agent_stats {
	struct sample_totals totals;
	uint64_t frames;
	uint64_t frames_named;
	uint64_t names_shed;
	struct log_limit shedding_stacks;
	struct log_limit shedding_names;
	struct log_limit losing;
	struct log_limit truncating[END_COUNT];
	struct log_limit over_budget;
	uint64_t memory_check_ns; // when the next is due
};

// Adds the result to the totals, and warns if many of its stacks are cut, lost or unnamed.
void stats_add(struct agent_stats *stats, const struct capture_result *result);
// Warns if the agent holds more memory than its budget. It measures only every few seconds.
void stats_check_memory(struct agent_stats *stats, const struct capture *capture,
			size_t budget_bytes);
void stats_write_metrics(const struct agent_stats *stats, const struct capture *capture,
			 struct buffer *out);
