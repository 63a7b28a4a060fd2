#include "proc/process.h"

#include "base/clock.h"
#include "base/numbers.h"

struct process *process_create(uint32_t pid, uint64_t started_ns, struct process *older)
{
	struct process *process = NEW(struct process);

	*process = (struct process){
		.pid = pid,
		.started_ns = started_ns,
		.active_ns = started_ns,
		.ended_ns = NO_DEADLINE,
		.older = older,
		.code.space = address_space_create(),
		.code.records_lost_ns = NO_DEADLINE,
	};
	if (older)
		older->ended_ns = MIN(older->ended_ns, started_ns);
	return process;
}

void process_destroy(struct process *process)
{
	address_space_release(process->code.space);
	root_release(process->files.root);
	VEC_FREE(&process->deferred);
	free(process);
}

void process_note_activity(struct process *process, uint64_t time_ns)
{
	process->active_ns = MAX(process->active_ns, time_ns);
	process->table.dropped_ns = 0;
}
