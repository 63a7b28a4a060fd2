#include "proc/processes.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "proc/idle_images.h"
#include "proc/memory_map.h"
#include "proc/opener.h"
#include "proc/procfs.h"
#include "proc/side_band.h"

// A process whose code stays unknown is listed again no more often than this.
#define RELIST_INTERVAL_NS NS_PER_SEC
#define SPARE_MAPPINGS 1024

struct processes {
	struct processes_options options;
	struct side_band *band;
	struct hashmap latest; // pid to its list of images
	uint64_t updated_ns;
	uint64_t gaps;
};

int processes_create(const struct processes_options *options, struct processes **out,
		     struct error *err)
{
	struct side_band *band;
	int ret = side_band_create(options->ring_bytes, &band, err);

	if (ret)
		return ret;
	*out = NEW(struct processes);
	**out = (struct processes){ .options = *options, .band = band };
	return 0;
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
	HASHMAP_FOREACH(entry, &processes->latest)
		destroy_images(entry->value);
	hashmap_free(&processes->latest);
	side_band_destroy(processes->band);
	free(processes);
}

static void tell_of_change(const struct processes *processes, uint32_t pid)
{
	processes->options.changed(processes->options.context, pid);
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

static void apply_gap(struct processes *processes, uint64_t time_ns)
{
	processes->gaps++;
	HASHMAP_FOREACH(entry, &processes->latest) {
		for (struct image *image = entry->value; image && image->ended_ns > time_ns;
		     image = image->older) {
			image->blind_from_ns = MIN(image->blind_from_ns, time_ns);
			image->listed_ns = 0;
			image->may_have_ended = true;
		}
		tell_of_change(processes, (uint32_t)entry->key);
	}
}

static void apply_event(void *context, const struct process_event *event)
{
	struct processes *processes = context;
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
	if (event->type == EVENT_EXEC) {
		start_image(processes, event->pid, event->time_ns)->parent_pid = image->parent_pid;
	} else if (event->type == EVENT_LEADER_EXIT) {
		image->may_have_ended = true;
	} else if (address_space_map(&image->space, &event->region, event->time_ns)) {
		if (!image->program_addr && !image->unlisted_pid && event->region.inode)
			image->program_addr = event->region.start;
		tell_of_change(processes, event->pid);
	}
}

int processes_fd(const struct processes *processes)
{
	return side_band_fd(processes->band);
}

bool processes_update(struct processes *processes)
{
	processes->updated_ns = monotonic_ns();
	return side_band_read(processes->band, processes->updated_ns, apply_event, processes) > 0;
}

void processes_follow_cpus(struct processes *processes)
{
	side_band_follow_cpus(processes->band);
	processes_update(processes);
}

// A fork keeps the address of the first stack, and an exec nearly always changes it.
static bool list_regions(uint32_t tid, const struct sighting *sighting, struct region_list *list)
{
	struct process_status status;

	region_list_free(list);
	return tid && memory_map_list(tid, list) && procfs_read_status(tid, &status) &&
	       status.start_stack == sighting->start_stack;
}

static void list_image(struct processes *processes, struct image *image,
		       const struct sighting *sighting)
{
	AUTO(region_list_free) struct region_list list = { 0 };
	uint64_t since_ns = MIN(image->blind_from_ns, sighting->time_ns);
	uint64_t listed_ns = image->listed_ns = monotonic_ns();
	uint64_t gaps = processes->gaps;
	uint32_t ancestor = image->unlisted_pid == image->pid ? 0 : image->unlisted_pid;
	bool is_own = image->ended_ns == NO_DEADLINE &&
		      (list_regions(sighting->tid, sighting, &list) ||
		       list_regions(procfs_find_live_thread(image->pid), sighting, &list));

	// What happened while /proc was read is known better from the records.
	processes_update(processes);
	is_own = is_own && image->ended_ns == NO_DEADLINE;
	if (!is_own && !list_regions(ancestor, sighting, &list))
		return;
	if (image->unlisted_pid)
		since_ns = 0;
	VEC_FOREACH(region, &list.regions) {
		if (!image->program_addr && region->inode)
			image->program_addr = region->start;
		if (is_own || !address_space_find(image->space, region->start, NO_DEADLINE - 1))
			address_space_reconcile(&image->space, region, since_ns, listed_ns);
	}
	image->unlisted_pid = 0;
	if (is_own && gaps == processes->gaps)
		image->blind_from_ns = NO_DEADLINE;
	if (is_own)
		tell_of_change(processes, image->pid);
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
	return *link;
}

void processes_list_again(struct processes *processes, struct image *image,
			  const struct sighting *sighting)
{
	if (!image->listed_ns || image->listed_ns + RELIST_INTERVAL_NS < sighting->time_ns)
		list_image(processes, image, sighting);
}

struct image *processes_find(struct processes *processes, const struct sighting *sighting)
{
	if (sighting->time_ns >= processes->updated_ns)
		processes_update(processes);
	struct image *image = match_image(processes, sighting);

	image_note_activity(image, sighting->time_ns);
	if (sighting->mount_namespace)
		image->mount_namespace = sighting->mount_namespace;
	if (!image_is_known_at(image, sighting->time_ns))
		processes_list_again(processes, image, sighting);
	return image;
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

static void drop_unmapped(struct processes *processes, struct image *image)
{
	AUTO(region_list_free) struct region_list list = { 0 };
	uint64_t listed_ns = monotonic_ns();
	uint32_t tid = procfs_find_live_thread(image->pid);
	// A process that exits meanwhile gives a list that is cut short.
	bool is_listed =
		tid && memory_map_list(tid, &list) && procfs_find_live_thread(image->pid) == tid;

	processes_update(processes);
	if (is_listed && image->ended_ns == NO_DEADLINE) {
		address_space_keep_only(&image->space, list.regions.items, list.regions.count,
					listed_ns);
		tell_of_change(processes, image->pid);
	}
	image->may_have_unmapped = false;
	image->listed_mappings = list.regions.count ?: image->space->current.count;
}

void processes_find_unmapped(struct processes *processes)
{
	AUTO_VEC VEC(struct image *) suspects = { 0 };

	HASHMAP_FOREACH(entry, &processes->latest) {
		struct image *image = entry->value;

		if (image->ended_ns == NO_DEADLINE &&
		    (image->may_have_unmapped ||
		     image->space->current.count > 2 * image->listed_mappings + SPARE_MAPPINGS))
			VEC_PUSH(&suspects, image);
	}
	VEC_FOREACH(image, &suspects)
		drop_unmapped(processes, *image);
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
		idle_images_shed(&processes->latest, processes->options.max_bytes, before_ns,
				 processes->options.changed, processes->options.context);
}

struct processes_losses processes_losses(const struct processes *processes)
{
	return (struct processes_losses){ side_band_lost(processes->band), processes->gaps };
}
