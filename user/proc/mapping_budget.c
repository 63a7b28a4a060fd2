#include "proc/mapping_budget.h"

#include "base/clock.h"
#include "base/numbers.h"

#define MIN_IDLE_NS (5 * NS_PER_SEC)
// A busy process may always have this many.
#define FEW_MAPPINGS 512

static int compare_activity(const void *a, const void *b)
{
	return COMPARE((*(struct process *const *)b)->active_ns,
		       (*(struct process *const *)a)->active_ns);
}

// A sample that the kernel has walked needs its files open. So the table goes first, and the
// mappings only once the samples up to then have been seen.
void mapping_budget_enforce(const struct hashmap *processes, size_t max_bytes, uint64_t before_ns,
			    void (*drop_table)(void *context, uint32_t pid), void *context)
{
	AUTO_VEC VEC(struct process *) running = { 0 };
	size_t bytes = 0;

	HASHMAP_FOREACH(entry, processes) {
		struct process *process = entry->value;

		if (process->ended_ns != NO_DEADLINE || !process->code.space->current.count)
			continue;
		VEC_PUSH(&running, process);
		bytes += process_code_memory(&process->code);
	}
	if (bytes <= max_bytes)
		return;
	VEC_SORT(&running, compare_activity);
	for (size_t i = running.count; i-- && bytes > max_bytes;) {
		struct process *process = running.items[i];

		if (process->active_ns + MIN_IDLE_NS > before_ns)
			break;
		bytes -= process_code_memory(&process->code);
		if (!process->table.dropped_ns) {
			drop_table(context, process->pid);
			// A sample may be in flight.
			process->table.dropped_ns = monotonic_ns() + NS_PER_MS;
		} else if (process->table.dropped_ns < before_ns && !process->pins) {
			process_code_drop(&process->code, process->pid);
			process->table.dropped_ns = 0;
		}
	}
	for (size_t i = 0; i < running.count && bytes > max_bytes; i++) {
		struct process *process = running.items[i];
		size_t count = process->code.space->current.count;

		if (count <= FEW_MAPPINGS || process->table.dropped_ns)
			continue;
		bytes -= MIN(bytes, process_code_memory(&process->code));
		drop_table(context, process->pid);
		process_code_make_sparse(&process->code, monotonic_ns(), FEW_MAPPINGS);
	}
}
