#include "proc/memory_map.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/scope.h"
#include "base/text.h"
#include "proc/blame.h"
#include "proc/procfs.h"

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

static int read_regions(uint32_t tid, struct memory_map_limits limits, struct region_list *list)
{
	AUTO_FREE char *maps_path = mem_printf("/proc/%u/maps", tid);
	AUTO_FREE char *root_path = mem_printf("/proc/%u/root", tid);
	AUTO_FCLOSE FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char root[PATH_MAX] = "";

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	// The kernel gives paths as we see them, which after a chroot begin with that root.
	(void)!readlink(root_path, root, sizeof(root) - 1);
	while (getline(&line, &capacity, maps) > 0) {
		struct code_region region;

		if (++list->line_count > limits.max_lines ||
		    list->regions.capacity * sizeof(region) + pool_memory(&list->paths) >
			    limits.max_bytes)
			return -E2BIG;
		if (!memory_map_parse_line(line, &region))
			continue;
		region.path = text_path_within(region.path, root) ?: region.path;
		region.path = pool_get(&list->paths, pool_add_string(&list->paths, region.path));
		VEC_PUSH(&list->regions, region);
	}
	return list->regions.count && !ferror(maps) ? 0 : -ESRCH;
}

void region_list_free(struct region_list *list)
{
	VEC_FREE(&list->regions);
	pool_free(&list->paths);
	list->line_count = 0;
}

struct map_read {
	struct timed_call call;
	uint32_t tid;
	struct memory_map_limits limits;
	int result;
	struct region_list list;
};

static void map_read_run(struct timed_call *call)
{
	struct map_read *reading = (struct map_read *)call;

	reading->result = read_regions(reading->tid, reading->limits, &reading->list);
}

static void map_read_discard(struct timed_call *call)
{
	region_list_free(&((struct map_read *)call)->list);
	free(call);
}

static struct stall map_read_blame(const struct timed_call *call)
{
	return blame_process(((const struct map_read *)call)->tid, "mappings");
}

int memory_map_list(uint32_t tid, struct memory_map_limits limits, struct region_list *list)
{
	static const struct timed_call_kind kind = { map_read_run, map_read_discard, map_read_blame,
						     .max_stuck = 1 };
	struct map_read *reading = NEW(struct map_read);

	*reading = (struct map_read){ .call.kind = &kind, .tid = tid, .limits = limits };
	int ret = timed_call_run(&reading->call, limits.timeout_ns);

	if (ret)
		return ret;
	ret = reading->result;
	*list = reading->list;
	free(reading);
	return ret;
}

int memory_map_locate(uint32_t tid, uint64_t start, uint64_t end)
{
	AUTO_FREE char *entry = mem_printf("map_files/%" PRIx64 "-%" PRIx64, start, end);

	return procfs_locate(tid, entry);
}
