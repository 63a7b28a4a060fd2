#include "proc/process.h"

#include "base/clock.h"
#include "base/numbers.h"

// A program and its first libraries are mapped before anything else.
#define FIRST_MAPPINGS 64

struct process *process_create(uint32_t pid, uint64_t started_ns, struct process *older)
{
	struct process *process = NEW(struct process);

	*process = (struct process){
		.pid = pid,
		.started_ns = started_ns,
		.active_ns = started_ns,
		.ended_ns = NO_DEADLINE,
		.older = older,
		.space = address_space_create(),
		.records_lost_ns = NO_DEADLINE,
	};
	if (older)
		older->ended_ns = MIN(older->ended_ns, started_ns);
	return process;
}

void process_destroy(struct process *process)
{
	address_space_release(process->space);
	root_release(process->root);
	free(process);
}

void process_inherit(struct process *child, const struct process *parent)
{
	address_space_release(child->space);
	child->space = address_space_hold(parent->space);
	child->is_fork = true;
	child->listed_mappings = parent->listed_mappings;
	child->parent_pid = parent->pid;
	child->program_addr = parent->program_addr;
	child->unlisted_pid = parent->unlisted_pid;
	child->records_lost_ns = parent->records_lost_ns;
	child->lists_slowly = parent->lists_slowly;
	child->is_sparse = parent->is_sparse;
	child->unrecorded_ns = parent->unrecorded_ns;
}

void process_note_activity(struct process *process, uint64_t time_ns)
{
	process->active_ns = MAX(process->active_ns, time_ns);
	process->table_dropped_ns = 0;
}

static bool is_first(const void *context __attribute__((unused)), const struct mapping *mapping)
{
	return mapping->from_version <= FIRST_MAPPINGS;
}

static bool is_first_or_sampled(const void *context, const struct mapping *mapping)
{
	return mapping->was_sampled || is_first(context, mapping);
}

void process_make_sparse(struct process *process, uint64_t time_ns, size_t max_mappings)
{
	process->is_sparse = true;
	process->unrecorded_ns = MAX(process->unrecorded_ns, process->space->changed_ns);
	address_space_keep_if(&process->space, is_first_or_sampled, NULL, time_ns);
	if (process->space->current.count > max_mappings)
		address_space_keep_if(&process->space, is_first, NULL, time_ns);
}

bool process_map(struct process *process, const struct code_region *region, uint64_t time_ns,
		 size_t max_mappings)
{
	uint32_t version = process->space->version;

	if (!process->is_sparse &&
	    process->space->current.count + process->space->replaced.count >= max_mappings)
		process_make_sparse(process, time_ns, max_mappings / 2);
	if (!process->is_sparse)
		return address_space_map(&process->space, region, time_ns);
	process->unrecorded_ns = MAX(process->unrecorded_ns, time_ns);
	address_space_displace(&process->space, region, time_ns);
	return process->space->version != version;
}

void process_drop_mappings(struct process *process)
{
	address_space_release(process->space);
	process->space = address_space_create();
	process->unlisted_pid = process->pid;
	process->listed_ns = 0;
	process->listed_mappings = 0;
	process->table_dropped_ns = 0;
}

size_t process_memory(const struct process *process)
{
	const struct address_space *space = process->space;

	return (space->current.count + space->replaced.count) * MAPPING_BYTES / space->users;
}

struct mapping *process_find_code(const struct process *process, uint64_t process_addr,
				  uint64_t time_ns)
{
	if (time_ns >= process->records_lost_ns)
		return NULL;
	return address_space_find(process->space, process_addr, time_ns);
}

bool process_is_known_at(const struct process *process, uint64_t time_ns)
{
	return !process->unlisted_pid && !process->is_sparse && time_ns < process->records_lost_ns;
}
