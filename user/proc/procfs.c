#include "proc/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/small_file.h"
#include "base/text.h"

// Fields of /proc/PID/stat, as proc(5) numbers them.
enum {
	FIELD_STATE = 3,
	FIELD_FLAGS = 9,
	FIELD_CHILD_FAULTS = 11,
	FIELD_CHILD_USER_TIME = 16,
	FIELD_CHILD_SYSTEM_TIME = 17,
	FIELD_THREADS = 20,
	FIELD_START_TIME = 22,
	FIELD_START_STACK = 28,
};

#define TASK_IS_EXITING 0x4

#define PROC_PATH(name, pid, entry)                                                                \
	char name[96];                                                                             \
	snprintf(name, sizeof(name), "/proc/%u/%s", pid, entry)

bool procfs_parse_status(const char *text, struct process_status *status)
{
	// The name before it may hold anything.
	const char *next = strrchr(text, ')');
	uint64_t tick_ns = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);

	if (!next || next[1] != ' ' || !next[2])
		return false;
	*status = (struct process_status){ .state = next[2] };
	next += 3;
	for (int field = FIELD_STATE + 1; field <= FIELD_START_STACK; field++) {
		char *end;
		uint64_t value = strtoull(next, &end, 10);

		if (end == next)
			return false;
		next = end;
		if (field == FIELD_CHILD_USER_TIME || field == FIELD_CHILD_SYSTEM_TIME)
			status->children_cpu_ns += value * tick_ns;
		else if (field == FIELD_CHILD_FAULTS)
			status->has_reaped = value > 0;
		else if (field == FIELD_FLAGS)
			status->is_exiting = value & TASK_IS_EXITING;
		else if (field == FIELD_THREADS)
			status->thread_count = (uint32_t)value;
		else if (field == FIELD_START_TIME)
			status->started_ns = value * tick_ns;
		else if (field == FIELD_START_STACK)
			status->start_stack = value;
	}
	return true;
}

bool procfs_read_status(uint32_t pid, struct process_status *status)
{
	PROC_PATH(path, pid, "stat");
	char text[1024];

	return !small_file_read(path, text, sizeof(text)) && procfs_parse_status(text, status);
}

enum process_life procfs_life(uint32_t pid)
{
	struct process_status status;

	if (kill((pid_t)pid, 0) && errno == ESRCH)
		return LIFE_ENDED;
	// The file may fail to open for other reasons, such as too many descriptors.
	if (!procfs_read_status(pid, &status))
		return LIFE_LEADERLESS;
	if ((status.state == 'Z' || status.state == 'X') && status.thread_count <= 1)
		return LIFE_ENDED;
	return status.is_exiting ? LIFE_LEADERLESS : LIFE_RUNNING;
}

static bool has_address_space(uint32_t tid)
{
	struct process_status status;

	return procfs_read_status(tid, &status) && status.start_stack;
}

uint32_t procfs_find_live_thread(uint32_t pid)
{
	if (has_address_space(pid))
		return pid;
	PROC_PATH(path, pid, "task");
	AUTO_CLOSEDIR DIR *tasks = opendir(path);

	// Threads that have exited do not linger, so one of the first few will do if any does.
	for (int tries = 0; tasks && tries < 16; tries++) {
		const struct dirent *entry = readdir(tasks);
		uint32_t tid = entry ? (uint32_t)strtoul(entry->d_name, NULL, 10) : 0;

		if (tid && tid != pid && has_address_space(tid))
			return tid;
	}
	return 0;
}

uint32_t procfs_process_of(uint32_t tid)
{
	PROC_PATH(path, tid, "status");
	char text[1024];

	small_file_read(path, text, sizeof(text));
	const char *field = strstr(text, "\nTgid:");

	return field ? (uint32_t)strtoul(field + strlen("\nTgid:"), NULL, 10) : 0;
}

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

bool procfs_parse_region(char *line, struct code_region *region)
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

bool procfs_read_regions(uint32_t pid, struct region_list *list)
{
	PROC_PATH(maps_path, pid, "maps");
	PROC_PATH(root_path, pid, "root");
	AUTO_FCLOSE FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char root[PATH_MAX] = "";
	// The kernel gives paths as we see them, which after a chroot begin with that root.
	size_t root_length = (size_t)MAX(readlink(root_path, root, sizeof(root) - 1), 0);

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct code_region region;

		if (!procfs_parse_region(line, &region))
			continue;
		if (text_starts_with(region.path, root) && region.path[root_length] == '/')
			region.path += root_length;
		region.path = pool_get(&list->paths, pool_add_string(&list->paths, region.path));
		VEC_PUSH(&list->regions, region);
	}
	return list->regions.count > 0;
}

void region_list_free(struct region_list *list)
{
	VEC_FREE(&list->regions);
	pool_free(&list->paths);
}

bool procfs_mount_is_overlay(uint32_t pid, uint64_t mount_id)
{
	PROC_PATH(path, pid, "mountinfo");
	AUTO_FCLOSE FILE *mounts = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (mounts && getline(&line, &capacity, mounts) > 0) {
		if (strtoull(line, NULL, 10) == mount_id)
			return strstr(line, " - overlay ") != NULL;
	}
	return false;
}

int procfs_locate(uint32_t pid, const char *entry)
{
	PROC_PATH(path, pid, entry);
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}
