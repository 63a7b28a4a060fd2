#include "proc/memory_map.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/address_space.h"
#include "proc/blame.h"
#include "proc/procfs.h"

// How much further apart a binary's segments may be in memory than in its file.
#define MAX_SEGMENT_GAP_BYTES (16 * MIB)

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

// `*permissions` is then the four letters, such as r-xp.
static bool parse_line(char *line, struct code_region *region, const char **permissions)
{
	uint64_t device_major;
	uint64_t device_minor;
	char *next = line;

	line[strcspn(line, "\n")] = '\0';
	if (!take_number(&next, 16, '-', &region->start) ||
	    !take_number(&next, 16, ' ', &region->end) || strnlen(next, 5) < 5)
		return false;
	*permissions = next;
	region->may_change = next[1] == 'w' || next[3] == 's';
	region->next_file = NULL;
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

bool memory_map_parse_line(char *line, struct code_region *region)
{
	const char *permissions;

	return parse_line(line, region, &permissions) && permissions[2] == 'x';
}

static const char *keep_path(struct region_list *list, const char *path, const char *root)
{
	return pool_get(&list->paths,
			pool_add_string(&list->paths, text_path_within(path, root) ?: path));
}

// A file's first mapping has offset 0. So code that comes right before one with another offset may
// have taken the place of a part of that file. The regions from `first` on precede `file`.
static void note_next_file(struct region_list *list, size_t first, const struct code_region *file,
			   const char *root)
{
	for (size_t i = first; file->file_offset && i < list->regions.count; i++) {
		struct code_region *region = &list->regions.items[i];

		if (!code_region_may_be_copy(region) || region->inode == file->inode ||
		    file->start - region->start > file->file_offset + MAX_SEGMENT_GAP_BYTES)
			continue;
		struct code_region *kept = mem_copy(file, sizeof(*file));

		kept->path = keep_path(list, file->path, root);
		VEC_PUSH(&list->next_files, kept);
		region->next_file = kept;
	}
}

static int read_regions(uint32_t tid, struct memory_map_limits limits, struct region_list *list)
{
	AUTO_FREE char *maps_path = mem_printf("/proc/%u/maps", tid);
	AUTO_FREE char *root_path = mem_printf("/proc/%u/root", tid);
	AUTO_FCLOSE FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	size_t since_file = 0; // the first region from the last private mapping of a file on
	char root[PATH_MAX] = "";

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	// The kernel gives paths as we see them, which after a chroot begin with that root.
	(void)!readlink(root_path, root, sizeof(root) - 1);
	while (getline(&line, &capacity, maps) > 0) {
		struct code_region region;
		const char *permissions;

		if (++list->line_count > limits.max_lines ||
		    (list->regions.capacity + list->next_files.count) * sizeof(region) +
				    pool_memory(&list->paths) >
			    limits.max_bytes)
			return -E2BIG;
		if (!parse_line(line, &region, &permissions))
			continue;
		if (region.inode && permissions[3] == 'p' && !code_region_is_anonymous(&region)) {
			note_next_file(list, since_file, &region, root);
			since_file = list->regions.count;
		}
		if (permissions[2] != 'x')
			continue;
		region.path = keep_path(list, region.path, root);
		VEC_PUSH(&list->regions, region);
	}
	return list->regions.count && !ferror(maps) ? 0 : -ESRCH;
}

void region_list_free(struct region_list *list)
{
	VEC_FREE(&list->regions);
	VEC_FOREACH(file, &list->next_files)
		free(*file);
	VEC_FREE(&list->next_files);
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
