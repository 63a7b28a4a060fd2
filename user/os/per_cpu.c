#include "os/per_cpu.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"

// Without an online id, a CPU can go and come back unseen. Its object is then renewed this often.
#define MAX_AGE_WITHOUT_ID_NS (60 * NS_PER_SEC)

// The kernel removes this folder when the CPU has gone offline, and makes it again, with a new
// inode number, before the CPU comes back. Reading an event would tell too, but interrupts its CPU.
static uint64_t read_online_id(uint32_t cpu)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
	return stat(path, &status) ? 0 : status.st_ino;
}

static bool has_stayed_online(const struct per_cpu_entry *entry)
{
	return read_online_id(entry->cpu) == entry->online_id &&
	       (entry->online_id || monotonic_ns() - entry->opened_ns < MAX_AGE_WITHOUT_ID_NS);
}

static void close_entry(const struct per_cpu *set, const struct per_cpu_entry *entry)
{
	set->ops->close(set->context, entry->object);
	free(entry->object);
}

static int open_entry(struct per_cpu *set, uint32_t cpu, struct error *err)
{
	// The id is read first, so that it is never newer than the object.
	const struct per_cpu_entry entry = { mem_alloc(1, set->ops->object_bytes), cpu,
					     read_online_id(cpu), monotonic_ns() };
	int ret = set->ops->open(set->context, entry.object, cpu, err);

	if (ret)
		close_entry(set, &entry);
	else
		VEC_PUSH(&set->entries, entry);
	return ret == -ENODEV ? 0 : ret;
}

int per_cpu_update(struct per_cpu *set, struct error *err)
{
	struct cpu_set missing;
	size_t kept = 0;
	int ret = cpu_set_read_online(&missing, err);

	if (ret)
		return ret;
	if (set->wanted)
		cpu_set_intersect(&missing, set->wanted);
	VEC_FOREACH(entry, &set->entries) {
		if (cpu_set_has(&missing, entry->cpu) && has_stayed_online(entry)) {
			cpu_set_remove(&missing, entry->cpu);
			set->entries.items[kept++] = *entry;
		} else {
			close_entry(set, entry);
		}
	}
	set->entries.count = kept;
	CPU_SET_FOREACH(cpu, &missing)
		ret = ret ?: open_entry(set, cpu, err);
	return ret;
}

void per_cpu_close(struct per_cpu *set)
{
	VEC_FOREACH(entry, &set->entries)
		close_entry(set, entry);
	VEC_FREE(&set->entries);
}
