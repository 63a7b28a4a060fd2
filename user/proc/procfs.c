#include "proc/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/small_file.h"
#include "proc/blame.h"
#include "proc/timed_read.h"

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
#define LOCATE_TIMEOUT_NS (200 * NS_PER_MS)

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
	char text[1024] = "";
	const struct read_request request = { pid, path, .size = sizeof(text) - 1 };

	return timed_read(&request, text) > 0 && procfs_parse_status(text, status);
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
	return (uint32_t)small_file_status_number((int)tid, "\nTgid:");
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

struct lookup {
	struct timed_call call;
	uint32_t pid;
	char entry[64];
	int fd;
};

static void lookup_run(struct timed_call *call)
{
	struct lookup *lookup = (struct lookup *)call;
	PROC_PATH(path, lookup->pid, lookup->entry);
	int fd = open(path, O_PATH | O_CLOEXEC);

	lookup->fd = fd < 0 ? -errno : fd;
}

static void lookup_discard(struct timed_call *call)
{
	close_fd(&((struct lookup *)call)->fd);
	free(call);
}

// The entries of map_files wait for the lock on the address space too.
static struct stall lookup_blame(const struct timed_call *call)
{
	const struct lookup *lookup = (const struct lookup *)call;

	return blame_process(lookup->pid,
			     text_starts_with(lookup->entry, "map_files/") ? "mappings" : "exec");
}

int procfs_locate(uint32_t pid, const char *entry)
{
	static const struct timed_call_kind kind = { lookup_run, lookup_discard, lookup_blame,
						     .max_stuck = 1 };
	struct lookup *lookup = NEW(struct lookup);

	*lookup = (struct lookup){ .call.kind = &kind, .pid = pid, .fd = -1 };
	snprintf(lookup->entry, sizeof(lookup->entry), "%s", entry);
	int ret = timed_call_run(&lookup->call, LOCATE_TIMEOUT_NS);

	if (ret)
		return ret;
	ret = lookup->fd;
	free(lookup);
	return ret;
}
