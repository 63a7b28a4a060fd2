#include "proc/blame.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/scope.h"
#include "os/small_file.h"

// Neither of these two files waits for a lock that the process can hold.
struct stall blame_process(uint32_t tid, const char *what)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/cgroup", tid);
	uint64_t pid = small_file_status_number((int)tid, "\nTgid:") ?: tid;
	uint64_t uid = small_file_status_number((int)tid, "\nUid:");
	char cgroups[4096];

	small_file_read(path, cgroups, sizeof(cgroups));
	return (struct stall){ .obstacle = hash_bytes(what, strlen(what)) + pid,
			       .owner = hash_bytes(cgroups, strlen(cgroups)) + uid };
}
