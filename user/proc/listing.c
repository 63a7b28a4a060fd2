#include "proc/listing.h"

#include <errno.h>

#include "base/numbers.h"
#include "proc/procfs.h"

// Past this many, the last range grows to take in the rest.
#define MAX_REMAPPED 16384

struct listing *listing_create(const struct process *process, uint32_t tid, uint64_t wanted_ns)
{
	struct listing *listing = NEW(struct listing);

	*listing = (struct listing){
		.pid = process->ended_ns == NO_DEADLINE ? process->pid : 0,
		.tid = tid,
		.ancestor =
			process->code.unlisted_pid == process->pid ? 0 : process->code.unlisted_pid,
		.start_stack = process->start_stack,
		.wanted_ns = wanted_ns,
	};
	return listing;
}

void listing_destroy(struct listing *listing)
{
	region_list_free(&listing->list);
	VEC_FREE(&listing->remapped);
	free(listing);
}

// A fork keeps the address of the first stack, and an exec nearly always changes it. A process that
// exits meanwhile gives a list that is cut short, and then has no stack.
static int read_through(struct listing *listing, uint32_t tid, struct memory_map_limits limits)
{
	struct process_status status;

	region_list_free(&listing->list);
	int ret = tid ? memory_map_list(tid, limits, &listing->list) : -ESRCH;

	listing->line_count += listing->list.line_count;
	if (!ret &&
	    (!procfs_read_status(tid, &status) || status.start_stack != listing->start_stack))
		return -ESRCH;
	return ret;
}

static bool may_try_another(int result)
{
	return result && result != -E2BIG && result != -ETIMEDOUT;
}

void listing_read(struct listing *listing, struct memory_map_limits limits)
{
	listing->listed_ns = monotonic_ns();
	int ret = listing->pid ? read_through(listing, listing->tid, limits) : -ESRCH;

	if (listing->pid && may_try_another(ret))
		ret = read_through(listing, procfs_find_live_thread(listing->pid), limits);
	listing->is_own = !ret;
	if (listing->ancestor && may_try_another(ret))
		ret = read_through(listing, listing->ancestor, limits);
	listing->result = ret;
}

void listing_note_mapping(struct listing *listing, const struct code_region *region)
{
	if (listing->remapped.count < MAX_REMAPPED) {
		VEC_PUSH(&listing->remapped, { region->start, region->end });
		return;
	}
	struct address_range *last = VEC_LAST(&listing->remapped);

	*last = (struct address_range){ MIN(last->start, region->start),
					MAX(last->end, region->end) };
}

static int compare_with_region(const void *key, const void *item)
{
	const struct address_range *range = key;
	const struct code_region *region = item;

	return range->end <= region->start ? -1 : range->start >= region->end;
}

static const struct code_region *find_region(const struct listing *listing,
					     struct address_range range)
{
	return bsearch(&range, listing->list.regions.items, listing->list.regions.count,
		       sizeof(struct code_region), compare_with_region);
}

static bool may_be_mapped(const void *context, const struct mapping *mapping)
{
	const struct listing *listing = context;

	return mapping->from_ns >= listing->listed_ns ||
	       find_region(listing, (struct address_range){ mapping->start, mapping->end });
}

static bool was_remapped(const struct listing *listing, const struct code_region *region)
{
	VEC_FOREACH(range, &listing->remapped) {
		if (!compare_with_region(range, region))
			return true;
	}
	return false;
}

// The process keeps no record of such a region, so the list holds only from its last unrecorded
// change, and not at all if the region has been mapped anew since.
static void reconcile_sparse(const struct listing *listing, struct process_code *code,
			     const struct code_region *region, uint64_t since_ns)
{
	if (!was_remapped(listing, region))
		address_space_reconcile(&code->space, region,
					MIN(MAX(since_ns, code->unrecorded_ns), listing->listed_ns),
					listing->listed_ns);
}

bool listing_apply(const struct listing *listing, struct process_code *code, size_t max_mappings)
{
	uint64_t since_ns = code->unlisted_pid ? 0 : MIN(code->records_lost_ns, listing->wanted_ns);
	uint32_t version = code->space->version;

	if (listing->result)
		return false;
	if (!code->is_sparse && listing->list.regions.count >= max_mappings)
		process_code_make_sparse(code, listing->listed_ns, max_mappings / 2);
	VEC_FOREACH(region, &listing->list.regions) {
		bool is_known = address_space_overlap(code->space, region->start, region->end);

		if (!code->program_addr && (region->inode || region->next_file))
			code->program_addr = region->start;
		if (is_known && !listing->is_own)
			continue;
		if (!code->is_sparse)
			address_space_reconcile(&code->space, region, since_ns, listing->listed_ns);
		else if (is_known)
			reconcile_sparse(listing, code, region, since_ns);
	}
	code->unlisted_pid = 0;
	if (listing->is_own) {
		address_space_keep_if(&code->space, may_be_mapped, listing, listing->listed_ns);
		// Records that were lost during the reading leave a doubt from then on.
		code->records_lost_ns = code->listed_ns
						? NO_DEADLINE
						: MAX(code->records_lost_ns, listing->listed_ns);
		code->verified_ns = listing->listed_ns;
	}
	return code->space->version != version;
}

bool listing_pick(const struct listing *listing, struct process_code *code, uint64_t process_addr,
		  size_t max_mappings)
{
	const struct code_region *region =
		listing->result || !code->is_sparse
			? NULL
			: find_region(listing,
				      (struct address_range){ process_addr, process_addr + 1 });
	uint32_t version = code->space->version;

	if (!region)
		return false;
	if (code->space->current.count >= max_mappings)
		process_code_make_sparse(code, listing->listed_ns, max_mappings / 2);
	reconcile_sparse(listing, code, region, 0);
	return code->space->version != version;
}
