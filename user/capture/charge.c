#include "capture/charge.h"

#include <unistd.h>

#include "base/clock.h"
#include "proc/procfs.h"

struct pid_list {
	VEC(uint32_t) pids;
	size_t target_count;
};

static void add_descendant(void *context, uint32_t pid)
{
	struct pid_list *list = context;

	for (size_t i = 0; i < list->target_count; i++) {
		if (list->pids.items[i] == pid)
			return;
	}
	VEC_PUSH(&list->pids, pid);
}

static bool add_charge(uint32_t pid, struct charge *sum)
{
	struct process_status status;
	struct timespec own;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &own) ||
	    !procfs_read_status(pid, &status))
		return false;
	sum->cpu_ns += timespec_ns(own) + status.children_cpu_ns;
	// Its children's user and system time are each cut to whole ticks.
	if (status.has_reaped)
		sum->error_ns += 2 * NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
	return true;
}

bool charge_of_processes(const struct processes *processes, const uint32_t *pids, size_t pid_count,
			 size_t max_processes, struct charge *out)
{
	AUTO_VEC struct pid_list list = { .target_count = pid_count };

	*out = (struct charge){ 0 };
	VEC_APPEND(&list.pids, pids, pid_count);
	processes_list_running(processes, add_descendant, &list);
	if (list.pids.count > max_processes)
		return false;
	for (size_t i = 0; i < list.pids.count; i++) {
		if (!add_charge(list.pids.items[i], out) && i < pid_count)
			return false;
	}
	return true;
}
