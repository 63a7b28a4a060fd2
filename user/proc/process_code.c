#include "proc/process_code.h"

#include "base/numbers.h"

// A program and its first libraries are mapped before anything else.
#define FIRST_MAPPINGS 64

void process_code_inherit(struct process_code *child, const struct process_code *parent)
{
	address_space_release(child->space);
	child->space = address_space_hold(parent->space);
	child->listed_mappings = parent->listed_mappings;
	child->program_addr = parent->program_addr;
	child->unlisted_pid = parent->unlisted_pid;
	child->records_lost_ns = parent->records_lost_ns;
	child->lists_slowly = parent->lists_slowly;
	child->is_sparse = parent->is_sparse;
	child->unrecorded_ns = parent->unrecorded_ns;
}

static bool is_first(const void *context __attribute__((unused)), const struct mapping *mapping)
{
	return mapping->from_version <= FIRST_MAPPINGS;
}

static bool is_first_or_sampled(const void *context, const struct mapping *mapping)
{
	return mapping->was_sampled || is_first(context, mapping);
}

void process_code_make_sparse(struct process_code *code, uint64_t time_ns, size_t max_mappings)
{
	code->is_sparse = true;
	code->unrecorded_ns = MAX(code->unrecorded_ns, code->space->changed_ns);
	address_space_keep_if(&code->space, is_first_or_sampled, NULL, time_ns);
	if (code->space->current.count > max_mappings)
		address_space_keep_if(&code->space, is_first, NULL, time_ns);
}

bool process_code_map(struct process_code *code, const struct code_region *region, uint64_t time_ns,
		      size_t max_mappings)
{
	uint32_t version = code->space->version;

	if (!code->is_sparse &&
	    code->space->current.count + code->space->replaced.count >= max_mappings)
		process_code_make_sparse(code, time_ns, max_mappings / 2);
	if (!code->is_sparse)
		return address_space_map(&code->space, region, time_ns);
	code->unrecorded_ns = MAX(code->unrecorded_ns, time_ns);
	address_space_displace(&code->space, region, time_ns);
	return code->space->version != version;
}

void process_code_drop(struct process_code *code, uint32_t pid)
{
	address_space_release(code->space);
	code->space = address_space_create();
	code->unlisted_pid = pid;
	code->listed_ns = 0;
	code->listed_mappings = 0;
}

size_t process_code_memory(const struct process_code *code)
{
	const struct address_space *space = code->space;

	return (space->current.count + space->replaced.count) * MAPPING_BYTES / space->users;
}

struct mapping *process_code_find(const struct process_code *code, uint64_t process_addr,
				  uint64_t time_ns)
{
	if (time_ns >= code->records_lost_ns)
		return NULL;
	return address_space_find(code->space, process_addr, time_ns);
}

bool process_code_is_known_at(const struct process_code *code, uint64_t time_ns)
{
	return !code->unlisted_pid && !code->is_sparse && time_ns < code->records_lost_ns;
}
