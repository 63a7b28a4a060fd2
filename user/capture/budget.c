#include "capture/budget.h"

#include <stdint.h>

#include "base/numbers.h"

struct memory_shares budget_divide(size_t budget_bytes)
{
	if (!budget_bytes)
		return (struct memory_shares){ .rule_cache_bytes = 16 * MIB,
					       .waiting_bytes = 64 * MIB,
					       .runtime_bytes = 256 * MIB,
					       .window_bytes = SIZE_MAX,
					       .backlog_bytes = SIZE_MAX };
	return (struct memory_shares){ .rule_cache_bytes = budget_bytes / 16,
				       .waiting_bytes = budget_bytes / 16,
				       .name_cache_bytes = budget_bytes / 8,
				       .runtime_bytes = budget_bytes / 16,
				       .window_bytes = budget_bytes / 16,
				       .backlog_bytes = budget_bytes / 8 };
}
