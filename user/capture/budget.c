#include "capture/budget.h"

#include "base/clock.h"
#include "profile/timeline.h"

// Code, stacks, the kernel's symbols, perf's rings, and the pages of files that workers have
// mapped.
#define FIXED_BYTES (20 * MIB)

size_t budget_default(uint64_t samples_per_second)
{
	return CLAMP(samples_per_second * 128 * KIB, 128 * MIB, GIB);
}

struct memory_shares budget_divide(size_t budget_bytes)
{
	if (!budget_bytes)
		return (struct memory_shares){ .rule_cache_bytes = 16 * MIB,
					       .waiting_bytes = 64 * MIB,
					       .runtime_bytes = 256 * MIB,
					       .max_spans = DEFAULT_MAX_SPANS,
					       .window_bytes = SIZE_MAX,
					       .dictionary_bytes = 16 * MIB,
					       .backlog_bytes = SIZE_MAX,
					       .caller_bytes = SIZE_MAX,
					       .module_patience_ns = UINT64_MAX };
	size_t part = (MAX(budget_bytes, MIN_MEMORY_BUDGET) - FIXED_BYTES) / 64;

	// The window's share counts four times: a window may take twice its share, and the one
	// before it is being named and copied into a profile meanwhile. The rules worker holds a
	// part or two, unless one file needs more; no stack through that file would be whole if it
	// were refused.
	return (struct memory_shares){
		.map_bytes = 8 * part,
		.process_bytes = 2 * part,
		.rule_cache_bytes = 2 * part,
		.rule_worker_bytes = 32 * part,
		.waiting_bytes = 2 * part,
		.name_cache_bytes = 4 * part,
		.name_worker_bytes = 19 * part,
		.runtime_bytes = 3 * part,
		.max_spans = part / 4 / sizeof(struct span),
		.window_bytes = 3 * part,
		.dictionary_bytes = 2 * part,
		.backlog_bytes = 2 * part,
		.caller_bytes = 5 * part,
		.module_patience_ns = 30 * NS_PER_SEC,
	};
}
