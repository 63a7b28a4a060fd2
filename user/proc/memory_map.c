#include "proc/memory_map.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/blame.h"
#include "proc/procfs.h"

#define TIMEOUT_NS (200 * NS_PER_MS)

// Reads a number and the one character after it.
static bool take_number(char **next, int base, char separator, uint64_t *value)
{
	char *end;

	*value = strtoull(*next, &end, base);
	if (end == *next || (*end != separator && (*end || separator != ' ')))
		return false;
	*next = end + (*end != '\0');
	return true;
}

bool memory_map_parse_line(char *line, struct code_region *region)
{
	uint64_t device_major;
	uint64_t device_minor;
	char *next = line;

	line[strcspn(line, "\n")] = '\0';
	if (!take_number(&next, 16, '-', &region->start) ||
	    !take_number(&next, 16, ' ', &region->end) || strnlen(next, 5) < 5 || next[2] != 'x')
		return false;
	next += 5;
	if (!take_number(&next, 16, ' ', &region->file_offset) ||
	    !take_number(&next, 16, ':', &device_major) ||
	    !take_number(&next, 16, ' ', &device_minor) ||
	    !take_number(&next, 10, ' ', &region->inode))
		return false;
	region->device = makedev(device_major, device_minor);
	region->path = next + strspn(next, " ");
	return region->start < region->end;
}

static void read_regions(uint32_t tid, struct region_list *list)
{
	AUTO_FREE char *maps_path = mem_printf("/proc/%u/maps", tid);
	AUTO_FREE char *root_path = mem_printf("/proc/%u/root", tid);
	AUTO_FCLOSE FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char root[PATH_MAX] = "";

	// The kernel gives paths as we see them, which after a chroot begin with that root.
	(void)!readlink(root_path, root, sizeof(root) - 1);
	while (maps && getline(&line, &capacity, maps) > 0) {
		struct code_region region;

		if (!memory_map_parse_line(line, &region))
			continue;
		region.path = text_path_within(region.path, root) ?: region.path;
		region.path = pool_get(&list->paths, pool_add_string(&list->paths, region.path));
		VEC_PUSH(&list->regions, region);
	}
}

void region_list_free(struct region_list *list)
{
	VEC_FREE(&list->regions);
	pool_free(&list->paths);
}

struct listing {
	struct timed_call call;
	uint32_t tid;
	struct region_list list;
};

static void listing_run(struct timed_call *call)
{
	struct listing *listing = (struct listing *)call;

	read_regions(listing->tid, &listing->list);
}

static void listing_discard(struct timed_call *call)
{
	region_list_free(&((struct listing *)call)->list);
	free(call);
}

static struct stall listing_blame(const struct timed_call *call)
{
	return blame_process(((const struct listing *)call)->tid, "mappings");
}

bool memory_map_list(uint32_t tid, struct region_list *list)
{
	static const struct timed_call_kind kind = { listing_run, listing_discard, listing_blame,
						     .max_stuck = 1 };
	struct listing *listing = NEW(struct listing);

	*listing = (struct listing){ .call.kind = &kind, .tid = tid };
	if (timed_call_run(&listing->call, TIMEOUT_NS))
		return false;
	*list = listing->list;
	free(listing);
	return list->regions.count > 0;
}

int memory_map_locate(uint32_t tid, uint64_t start, uint64_t end)
{
	AUTO_FREE char *entry = mem_printf("map_files/%" PRIx64 "-%" PRIx64, start, end);

	return procfs_locate(tid, entry);
}
