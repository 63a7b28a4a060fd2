#include "proc/processes.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "proc/lister.h"
#include "proc/mapping_budget.h"
#include "proc/opener.h"
#include "proc/procfs.h"

// A process whose code stays unknown is listed again no more often than this.
#define RELIST_INTERVAL_NS NS_PER_SEC
#define SPARE_MAPPINGS 1024
// A process with more mappings than these becomes sparse. Under a budget it may have a quarter.
#define MAX_MAPPINGS (256 * KIB)
#define MAX_MAPPINGS_UNSAMPLED (4 * KIB)
#define MIN_MAPPING_LIMIT KIB
#define USUAL_DEFERRED_BYTES 768
#define MAX_DEFERRED_BYTES (16 * KIB)

struct processes {
	struct processes_options options;
	struct lister *lister;
	struct hashmap latest; // pid to its list of processes
	uint64_t updated_ns;
	// While a process's samples are told of its listing.
	struct process *just_listed;
	bool wants_listing_again; // one of them is newer than that
};

static void tell_of_change(const struct processes *processes, uint32_t pid)
{
	processes->options.changed(processes->options.context, pid);
}

static size_t mapping_limit(const struct processes *processes, const struct process *process)
{
	size_t share = processes->options.max_bytes / 4 / MAPPING_BYTES;
	size_t limit = share ? CLAMP(share, MIN_MAPPING_LIMIT, MAX_MAPPINGS) : MAX_MAPPINGS;

	return process->exec_id ? limit : MIN(limit, MAX_MAPPINGS_UNSAMPLED);
}

static void apply_mapping(const struct processes *processes, struct process *process,
			  const struct code_region *region, uint64_t time_ns)
{
	if (process->code.listing)
		listing_note_mapping(process->code.listing, region);
	if (!process_code_map(&process->code, region, time_ns, mapping_limit(processes, process)))
		return;
	if (!process->code.program_addr && !process->code.unlisted_pid && region->inode)
		process->code.program_addr = region->start;
	if (process->exec_id)
		tell_of_change(processes, process->pid);
}

static struct process *catch_up(const struct processes *processes, struct process *process)
{
	if (!process || !process->deferred.count)
		return process;
	for (struct cursor rest = cursor_over(process->deferred.items, process->deferred.count);
	     rest.left;) {
		uint64_t time_ns = CURSOR_READ(&rest, uint64_t);
		struct code_region region = CURSOR_READ(&rest, struct code_region);

		region.path = cursor_string(&rest);
		apply_mapping(processes, process, &region, time_ns);
	}
	VEC_FREE(&process->deferred);
	return process;
}

static void defer_mapping(const struct processes *processes, struct process *process,
			  const struct process_event *event)
{
	struct buffer *deferred = &process->deferred;

	deferred->items = vec_fit(deferred->items, &deferred->capacity, USUAL_DEFERRED_BYTES, 1);
	buffer_put(deferred, &event->time_ns, sizeof(event->time_ns));
	buffer_put(deferred, &event->region, sizeof(event->region));
	buffer_put_string(deferred, event->region.path);
	if (deferred->count > MAX_DEFERRED_BYTES)
		catch_up(processes, process);
}

static void apply_listing(struct processes *processes, struct process *process)
{
	struct listing *listing = process->code.listing;

	// What happened while /proc was read is known better from the records.
	if (listing->result != -ECANCELED)
		processes_update(processes);
	// After an exec the list may be of the next program.
	if (listing->is_own && process->ended_ns != NO_DEADLINE &&
	    hashmap_get(&processes->latest, process->pid) != process)
		listing->result = -ESRCH;
	if (listing_apply(listing, &process->code, mapping_limit(processes, process)) &&
	    hashmap_get(&processes->latest, process->pid) == process)
		tell_of_change(processes, process->pid);
	process->code.may_have_unmapped = false;
	process->code.listed_mappings = process->code.space->current.count;
	process->code.listing_failed = listing->result != 0;
}

static void list_slowly(struct processes *processes, struct process *process, uint32_t tid,
			uint64_t wanted_ns)
{
	process->code.listing = listing_create(process, tid, wanted_ns);
	process->pins++;
	lister_submit(processes->lister, process);
}

static void take_slow_listing(void *context, struct process *process)
{
	struct processes *processes = context;

	apply_listing(processes, process);
	if (!process->code.listing->result)
		process->code.lists_slowly =
			process->code.listing->list.line_count > QUICK_MEMORY_MAP.max_lines;
	processes->just_listed = process;
	processes->wants_listing_again = false;
	processes->options.listed(processes->options.context, process);
	processes->just_listed = NULL;
	listing_destroy(TAKE(process->code.listing));
	process->pins--;
	if (processes->wants_listing_again)
		list_slowly(processes, process, 0, process->code.verified_ns);
}

int processes_create(const struct processes_options *options, struct processes **out,
		     struct error *err)
{
	AUTO_FREE struct processes *processes = NEW(struct processes);
	// A line takes about a microsecond, so these are about 5% and 25% of a CPU.
	const struct lister_options listing = {
		.max_list_bytes = options->max_bytes ? MAX(options->max_bytes, 8 * MIB) : GIB,
		.lines_per_second = options->max_bytes ? 50000 : 250000,
		.listed = take_slow_listing,
		.context = processes,
	};
	int ret = lister_create(&listing, &processes->lister, err);

	processes->options = *options;
	if (!ret)
		*out = TAKE(processes);
	return ret;
}

static void destroy_processes(struct process *process)
{
	for (struct process *older; process; process = older) {
		older = process->older;
		process_destroy(process);
	}
}

void processes_destroy(struct processes *processes)
{
	if (!processes)
		return;
	lister_destroy(processes->lister);
	HASHMAP_FOREACH(entry, &processes->latest)
		destroy_processes(entry->value);
	hashmap_free(&processes->latest);
	free(processes);
}

static struct process *start_process(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process =
		process_create(pid, time_ns, hashmap_get(&processes->latest, pid));

	hashmap_put(&processes->latest, pid, process);
	if (process->older)
		tell_of_change(processes, pid);
	return process;
}

// For a process whose beginning was not seen.
static struct process *mark_unlisted(struct process *process)
{
	process->code.unlisted_pid = process->pid;
	process->may_have_ended = true;
	return process;
}

void processes_add(struct processes *processes, uint32_t pid)
{
	if (!hashmap_get(&processes->latest, pid))
		mark_unlisted(start_process(processes, pid, 0));
}

// NULL if the process is not followed.
static struct process *running_process(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = hashmap_get(&processes->latest, pid);

	if (process && process->ended_ns > time_ns)
		return process;
	if (!pid || !processes->options.follow_all)
		return NULL;
	return mark_unlisted(start_process(processes, pid, process ? process->ended_ns : 0));
}

static void apply_fork(struct processes *processes, const struct process_event *event)
{
	struct process *parent = running_process(processes, event->parent_pid, event->time_ns);
	struct process *before = hashmap_get(&processes->latest, event->pid);

	if (parent) {
		process_note_activity(catch_up(processes, parent), event->time_ns);
		struct process *child = start_process(processes, event->pid, event->time_ns);

		child->is_fork = true;
		child->parent_pid = parent->pid;
		process_code_inherit(&child->code, &parent->code);
	} else if (before) {
		before->ended_ns = MIN(before->ended_ns, event->time_ns);
	}
}

// The kernel's tables stay: each goes stale by itself when the amount of code changes, and the
// next sample of a process has its mappings checked against /proc.
static void apply_gap(struct processes *processes, uint64_t time_ns, bool is_over)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		for (struct process *process = entry->value; process && process->ended_ns > time_ns;
		     process = process->older) {
			process->code.records_lost_ns =
				MIN(process->code.records_lost_ns,
				    MAX(time_ns, process->code.verified_ns));
			process->code.listed_ns = 0;
			process->may_have_ended |= is_over;
		}
	}
}

void processes_apply(struct processes *processes, const struct process_event *event)
{
	struct process *process = NULL;

	if (event->type == EVENT_GAP || event->type == EVENT_PAUSE)
		apply_gap(processes, event->time_ns, event->type == EVENT_GAP);
	else if (event->type == EVENT_FORK)
		apply_fork(processes, event);
	else
		process = running_process(processes, event->pid, event->time_ns);
	if (!process)
		return;
	process_note_activity(process, event->time_ns);
	if (event->type == EVENT_EXEC)
		start_process(processes, event->pid, event->time_ns)->parent_pid =
			process->parent_pid;
	else if (event->type == EVENT_LEADER_EXIT)
		process->may_have_ended = true;
	else if (process->exec_id)
		apply_mapping(processes, process, &event->region, event->time_ns);
	else
		defer_mapping(processes, process, event);
}

size_t processes_update(struct processes *processes)
{
	processes->updated_ns = monotonic_ns();
	return processes->options.read_events(processes->options.context, processes->updated_ns);
}

int processes_fd(const struct processes *processes)
{
	return lister_fd(processes->lister);
}

void processes_collect(struct processes *processes)
{
	lister_collect(processes->lister);
}

void processes_hurry(struct processes *processes)
{
	lister_hurry(processes->lister);
}

// At once if the list is short, and otherwise in the background.
static void list_process(struct processes *processes, struct process *process, uint32_t tid,
			 uint64_t wanted_ns)
{
	if (process->code.listing)
		return;
	if (!process->code.lists_slowly && !process->code.is_sparse) {
		process->code.listed_ns = monotonic_ns();
		process->code.listing = listing_create(process, tid, wanted_ns);
		listing_read(process->code.listing, QUICK_MEMORY_MAP);
		process->code.lists_slowly = process->code.listing->result == -E2BIG;
		if (!process->code.lists_slowly)
			apply_listing(processes, process);
		listing_destroy(TAKE(process->code.listing));
		if (!process->code.lists_slowly)
			return;
	}
	list_slowly(processes, process, tid, wanted_ns);
}

// Goes by the time for a process's first sample, and by the exec id from then on.
static struct process *match_process(struct processes *processes, const struct sampled_task *task)
{
	struct process *latest = hashmap_get(&processes->latest, task->pid);
	struct process **link = &latest;
	struct process *newer = NULL;

	for (struct process *process = latest; process; process = process->older) {
		if (process->exec_id == task->exec_id)
			return process;
	}
	for (; *link && (*link)->started_ns > task->time_ns; link = &(*link)->older)
		newer = *link;
	if (!*link || (*link)->exec_id || (*link)->ended_ns <= task->time_ns) {
		*link = mark_unlisted(process_create(task->pid, *link ? task->time_ns : 0, *link));
		if (newer)
			(*link)->ended_ns = newer->started_ns;
		hashmap_put(&processes->latest, task->pid, latest);
	}
	(*link)->exec_id = task->exec_id;
	(*link)->family = task->family;
	(*link)->start_stack = task->start_stack;
	return catch_up(processes, *link);
}

static bool is_listing_due(const struct process *process, uint64_t time_ns)
{
	return !process->code.listed_ns || process->code.listed_ns + RELIST_INTERVAL_NS < time_ns;
}

struct process *processes_find(struct processes *processes, const struct sampled_task *task)
{
	if (task->time_ns >= processes->updated_ns)
		processes_update(processes);
	struct process *process = match_process(processes, task);

	process_note_activity(process, task->time_ns);
	if (task->mount_namespace)
		process->files.mount_namespace = task->mount_namespace;
	if ((process->code.unlisted_pid || task->time_ns >= process->code.records_lost_ns) &&
	    is_listing_due(process, task->time_ns))
		list_process(processes, process, task->tid, task->time_ns);
	return process;
}

static struct mapping *find_in_listing(struct processes *processes, struct process *process,
				       struct code_search *search)
{
	if (listing_pick(process->code.listing, &process->code, search->process_addr,
			 mapping_limit(processes, process)))
		tell_of_change(processes, process->pid);
	struct mapping *mapping =
		process_code_find(&process->code, search->process_addr, search->time_ns);

	search->may_wait = !mapping && !process->code.listing_failed &&
			   search->time_ns > process->code.listing->listed_ns &&
			   !process_code_is_known_at(&process->code, search->time_ns);
	processes->wants_listing_again |= search->may_wait;
	return mapping;
}

struct mapping *processes_find_code(struct processes *processes, struct process *process,
				    struct code_search *search)
{
	struct mapping *mapping =
		process_code_find(&process->code, search->process_addr, search->time_ns);

	search->may_wait = false;
	if (mapping)
		return mapping;
	if (processes->just_listed == process)
		return find_in_listing(processes, process, search);
	// No record tells of an mremap(), so code that has run may be unknown even to a whole
	// process.
	if (!search->is_certain && process_code_is_known_at(&process->code, search->time_ns))
		return NULL;
	if (is_listing_due(process, search->time_ns) ||
	    (process->code.is_sparse && !process->code.listing_failed))
		list_process(processes, process, search->tid, search->time_ns);
	search->may_wait = process->code.listing != NULL;
	return process_code_find(&process->code, search->process_addr, search->time_ns);
}

const struct process *processes_latest(struct processes *processes, uint32_t pid)
{
	return catch_up(processes, hashmap_get(&processes->latest, pid));
}

void processes_open_file(struct processes *processes, struct process *process, uint32_t tid,
			 const struct mapping *mapping, bool is_cursory)
{
	const struct opener opener = { processes->options.files, &processes->latest };

	opener_open_file(&opener, process, tid, mapping->source, is_cursory);
}

void processes_open_source(struct processes *processes, struct process *process, uint32_t tid,
			   struct mapping_source *source)
{
	processes_open_file(processes, process, tid, &(struct mapping){ .source = source }, false);
}

void processes_list_running(const struct processes *processes,
			    void (*take)(void *context, uint32_t pid), void *context)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		const struct process *process = entry->value;

		if (process->ended_ns == NO_DEADLINE)
			take(context, process->pid);
	}
}

// Returns whether any of the list is left.
static bool forget_processes(struct process **link, uint64_t before_ns)
{
	bool any = false;

	while (*link) {
		struct process *process = *link;

		if (process->ended_ns < before_ns && !process->pins) {
			*link = process->older;
			process_destroy(process);
			continue;
		}
		address_space_forget(process->code.space, before_ns);
		link = &process->older;
		any = true;
	}
	return any;
}

void processes_find_ended(struct processes *processes)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		struct process *process = entry->value;

		if (!process->may_have_ended || process->ended_ns != NO_DEADLINE)
			continue;
		enum process_life life = procfs_life(process->pid);

		// While the main thread runs, a record will tell of its exit.
		process->may_have_ended = life != LIFE_RUNNING;
		if (life == LIFE_ENDED) {
			process->ended_ns = monotonic_ns();
			tell_of_change(processes, process->pid);
		}
	}
}

void processes_find_unmapped(struct processes *processes)
{
	AUTO_VEC VEC(struct process *) suspects = { 0 };

	HASHMAP_FOREACH(entry, &processes->latest) {
		struct process *process = entry->value;

		if (process->ended_ns == NO_DEADLINE && process->exec_id &&
		    (process->code.may_have_unmapped ||
		     process->code.space->current.count >
			     2 * process->code.listed_mappings + SPARE_MAPPINGS))
			VEC_PUSH(&suspects, process);
	}
	VEC_FOREACH(process, &suspects)
		list_process(processes, *process, 0, monotonic_ns());
}

void processes_forget(struct processes *processes, uint64_t before_ns)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	HASHMAP_FOREACH(entry, &processes->latest) {
		struct process *latest = entry->value;

		if (!forget_processes(&latest, before_ns)) {
			VEC_PUSH(&gone, entry->key);
			continue;
		}
		entry->value = latest;
		// The mappings of a process that lasts must count against the budget.
		if (latest->ended_ns == NO_DEADLINE)
			catch_up(processes, latest);
	}
	VEC_FOREACH(pid, &gone)
		hashmap_remove(&processes->latest, *pid);
	if (processes->options.max_bytes)
		mapping_budget_enforce(&processes->latest, processes->options.max_bytes, before_ns,
				       processes->options.changed, processes->options.context);
}
