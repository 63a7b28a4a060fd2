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

struct processes {
	struct processes_options options;
	struct lister *lister;
	struct hashmap latest; // pid to its list of images
	uint64_t updated_ns;
	// While an image's samples are told of its listing.
	struct image *just_listed;
	bool wants_listing_again; // one of them is newer than that
};

static void tell_of_change(const struct processes *processes, uint32_t pid)
{
	processes->options.changed(processes->options.context, pid);
}

static size_t mapping_limit(const struct processes *processes, const struct image *image)
{
	size_t share = processes->options.max_bytes / 4 / MAPPING_BYTES;
	size_t limit = share ? CLAMP(share, MIN_MAPPING_LIMIT, MAX_MAPPINGS) : MAX_MAPPINGS;

	return image->incarnation ? limit : MIN(limit, MAX_MAPPINGS_UNSAMPLED);
}

static void apply_listing(struct processes *processes, struct image *image)
{
	struct listing *listing = image->listing;

	// What happened while /proc was read is known better from the records.
	if (listing->result != -ECANCELED)
		processes_update(processes);
	// After an exec the list may be of the next program.
	if (listing->is_own && image->ended_ns != NO_DEADLINE &&
	    hashmap_get(&processes->latest, image->pid) != image)
		listing->result = -ESRCH;
	if (listing_apply(listing, image, mapping_limit(processes, image)) &&
	    hashmap_get(&processes->latest, image->pid) == image)
		tell_of_change(processes, image->pid);
	image->may_have_unmapped = false;
	image->listed_mappings = image->space->current.count;
	image->listing_failed = listing->result != 0;
}

static void list_slowly(struct processes *processes, struct image *image, uint32_t tid,
			uint64_t wanted_ns)
{
	image->listing = listing_create(image, tid, wanted_ns);
	image->pins++;
	lister_submit(processes->lister, image);
}

static void take_slow_listing(void *context, struct image *image)
{
	struct processes *processes = context;

	apply_listing(processes, image);
	if (!image->listing->result)
		image->lists_slowly = image->listing->list.line_count > QUICK_MEMORY_MAP.max_lines;
	processes->just_listed = image;
	processes->wants_listing_again = false;
	processes->options.listed(processes->options.context, image);
	processes->just_listed = NULL;
	listing_destroy(TAKE(image->listing));
	image->pins--;
	if (processes->wants_listing_again)
		list_slowly(processes, image, 0, image->verified_ns);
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

static void destroy_images(struct image *image)
{
	for (struct image *older; image; image = older) {
		older = image->older;
		image_destroy(image);
	}
}

void processes_destroy(struct processes *processes)
{
	if (!processes)
		return;
	lister_destroy(processes->lister);
	HASHMAP_FOREACH(entry, &processes->latest)
		destroy_images(entry->value);
	hashmap_free(&processes->latest);
	free(processes);
}

static struct image *start_image(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct image *image = image_create(pid, time_ns, hashmap_get(&processes->latest, pid));

	hashmap_put(&processes->latest, pid, image);
	if (image->older)
		tell_of_change(processes, pid);
	return image;
}

// For a process whose beginning was not seen.
static struct image *mark_unlisted(struct image *image)
{
	image->unlisted_pid = image->pid;
	image->may_have_ended = true;
	return image;
}

void processes_add(struct processes *processes, uint32_t pid)
{
	if (!hashmap_get(&processes->latest, pid))
		mark_unlisted(start_image(processes, pid, 0));
}

// NULL if the process is not followed.
static struct image *running_image(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct image *image = hashmap_get(&processes->latest, pid);

	if (image && image->ended_ns > time_ns)
		return image;
	if (!pid || !processes->options.follow_all)
		return NULL;
	return mark_unlisted(start_image(processes, pid, image ? image->ended_ns : 0));
}

static void apply_fork(struct processes *processes, const struct process_event *event)
{
	struct image *parent = running_image(processes, event->parent_pid, event->time_ns);
	struct image *before = hashmap_get(&processes->latest, event->pid);

	if (parent) {
		image_note_activity(parent, event->time_ns);
		image_inherit(start_image(processes, event->pid, event->time_ns), parent);
	} else if (before) {
		before->ended_ns = MIN(before->ended_ns, event->time_ns);
	}
}

// The kernel's tables stay: each goes stale by itself when the amount of code changes, and the
// next sample of a process has its mappings checked against /proc.
static void apply_gap(struct processes *processes, uint64_t time_ns)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		for (struct image *image = entry->value; image && image->ended_ns > time_ns;
		     image = image->older) {
			image->blind_from_ns =
				MIN(image->blind_from_ns, MAX(time_ns, image->verified_ns));
			image->listed_ns = 0;
			image->may_have_ended = true;
		}
	}
}

static void apply_mapping(struct processes *processes, struct image *image,
			  const struct process_event *event)
{
	if (image->listing)
		listing_note_mapping(image->listing, &event->region);
	if (!image_map(image, &event->region, event->time_ns, mapping_limit(processes, image)))
		return;
	if (!image->program_addr && !image->unlisted_pid && event->region.inode)
		image->program_addr = event->region.start;
	tell_of_change(processes, event->pid);
}

void processes_apply(struct processes *processes, const struct process_event *event)
{
	struct image *image = NULL;

	if (event->type == EVENT_GAP)
		apply_gap(processes, event->time_ns);
	else if (event->type == EVENT_FORK)
		apply_fork(processes, event);
	else
		image = running_image(processes, event->pid, event->time_ns);
	if (!image)
		return;
	image_note_activity(image, event->time_ns);
	if (event->type == EVENT_EXEC)
		start_image(processes, event->pid, event->time_ns)->parent_pid = image->parent_pid;
	else if (event->type == EVENT_LEADER_EXIT)
		image->may_have_ended = true;
	else
		apply_mapping(processes, image, event);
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
static void list_image(struct processes *processes, struct image *image, uint32_t tid,
		       uint64_t wanted_ns)
{
	if (image->listing)
		return;
	if (!image->lists_slowly && !image->is_sparse) {
		image->listed_ns = monotonic_ns();
		image->listing = listing_create(image, tid, wanted_ns);
		listing_read(image->listing, QUICK_MEMORY_MAP);
		image->lists_slowly = image->listing->result == -E2BIG;
		if (!image->lists_slowly)
			apply_listing(processes, image);
		listing_destroy(TAKE(image->listing));
		if (!image->lists_slowly)
			return;
	}
	list_slowly(processes, image, tid, wanted_ns);
}

// Goes by the time for an image's first sample, and by the incarnation from then on.
static struct image *match_image(struct processes *processes, const struct sighting *sighting)
{
	struct image *latest = hashmap_get(&processes->latest, sighting->pid);
	struct image **link = &latest;
	struct image *newer = NULL;

	for (struct image *image = latest; image; image = image->older) {
		if (image->incarnation == sighting->incarnation)
			return image;
	}
	for (; *link && (*link)->started_ns > sighting->time_ns; link = &(*link)->older)
		newer = *link;
	if (!*link || (*link)->incarnation || (*link)->ended_ns <= sighting->time_ns) {
		*link = mark_unlisted(
			image_create(sighting->pid, *link ? sighting->time_ns : 0, *link));
		if (newer)
			(*link)->ended_ns = newer->started_ns;
		hashmap_put(&processes->latest, sighting->pid, latest);
	}
	(*link)->incarnation = sighting->incarnation;
	(*link)->family = sighting->family;
	(*link)->start_stack = sighting->start_stack;
	return *link;
}

static bool is_listing_due(const struct image *image, uint64_t time_ns)
{
	return !image->listed_ns || image->listed_ns + RELIST_INTERVAL_NS < time_ns;
}

struct image *processes_find(struct processes *processes, const struct sighting *sighting)
{
	if (sighting->time_ns >= processes->updated_ns)
		processes_update(processes);
	struct image *image = match_image(processes, sighting);

	image_note_activity(image, sighting->time_ns);
	if (sighting->mount_namespace)
		image->mount_namespace = sighting->mount_namespace;
	if ((image->unlisted_pid || sighting->time_ns >= image->blind_from_ns) &&
	    is_listing_due(image, sighting->time_ns))
		list_image(processes, image, sighting->tid, sighting->time_ns);
	return image;
}

static struct mapping *find_in_listing(struct processes *processes, struct image *image,
				       struct code_search *search)
{
	if (listing_pick(image->listing, image, search->runtime_addr,
			 mapping_limit(processes, image)))
		tell_of_change(processes, image->pid);
	struct mapping *mapping = image_find_code(image, search->runtime_addr, search->time_ns);

	search->may_wait = !mapping && !image->listing_failed &&
			   search->time_ns > image->listing->listed_ns &&
			   !image_is_known_at(image, search->time_ns);
	processes->wants_listing_again |= search->may_wait;
	return mapping;
}

struct mapping *processes_find_code(struct processes *processes, struct image *image,
				    struct code_search *search)
{
	struct mapping *mapping = image_find_code(image, search->runtime_addr, search->time_ns);

	search->may_wait = false;
	if (mapping)
		return mapping;
	if (processes->just_listed == image)
		return find_in_listing(processes, image, search);
	// No record tells of an mremap(), so code that has run may be unknown even to a whole
	// image.
	if (!search->is_certain && image_is_known_at(image, search->time_ns))
		return NULL;
	if (is_listing_due(image, search->time_ns) || (image->is_sparse && !image->listing_failed))
		list_image(processes, image, search->tid, search->time_ns);
	search->may_wait = image->listing != NULL;
	return image_find_code(image, search->runtime_addr, search->time_ns);
}

const struct image *processes_latest(const struct processes *processes, uint32_t pid)
{
	return hashmap_get(&processes->latest, pid);
}

void processes_open_file(struct processes *processes, struct image *image, uint32_t tid,
			 const struct mapping *mapping, bool is_cursory)
{
	const struct opener opener = { processes->options.files, &processes->latest };

	opener_open_file(&opener, image, tid, mapping->source, is_cursory);
}

void processes_list_running(const struct processes *processes,
			    void (*take)(void *context, uint32_t pid), void *context)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		const struct image *image = entry->value;

		if (image->ended_ns == NO_DEADLINE)
			take(context, image->pid);
	}
}

// Returns whether any of the list is left.
static bool forget_images(struct image **link, uint64_t before_ns)
{
	bool any = false;

	while (*link) {
		struct image *image = *link;

		if (image->ended_ns < before_ns && !image->pins) {
			*link = image->older;
			image_destroy(image);
			continue;
		}
		address_space_forget(image->space, before_ns);
		link = &image->older;
		any = true;
	}
	return any;
}

void processes_find_ended(struct processes *processes)
{
	HASHMAP_FOREACH(entry, &processes->latest) {
		struct image *image = entry->value;

		if (!image->may_have_ended || image->ended_ns != NO_DEADLINE)
			continue;
		enum process_life life = procfs_life(image->pid);

		// While the main thread runs, a record will tell of its exit.
		image->may_have_ended = life != LIFE_RUNNING;
		if (life == LIFE_ENDED) {
			image->ended_ns = monotonic_ns();
			tell_of_change(processes, image->pid);
		}
	}
}

void processes_find_unmapped(struct processes *processes)
{
	AUTO_VEC VEC(struct image *) suspects = { 0 };

	HASHMAP_FOREACH(entry, &processes->latest) {
		struct image *image = entry->value;

		if (image->ended_ns == NO_DEADLINE && image->incarnation &&
		    (image->may_have_unmapped ||
		     image->space->current.count > 2 * image->listed_mappings + SPARE_MAPPINGS))
			VEC_PUSH(&suspects, image);
	}
	VEC_FOREACH(image, &suspects)
		list_image(processes, *image, 0, monotonic_ns());
}

void processes_forget(struct processes *processes, uint64_t before_ns)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	HASHMAP_FOREACH(entry, &processes->latest) {
		struct image *latest = entry->value;

		if (forget_images(&latest, before_ns))
			entry->value = latest;
		else
			VEC_PUSH(&gone, entry->key);
	}
	VEC_FOREACH(pid, &gone)
		hashmap_remove(&processes->latest, *pid);
	if (processes->options.max_bytes)
		mapping_budget_enforce(&processes->latest, processes->options.max_bytes, before_ns,
				       processes->options.changed, processes->options.context);
}
