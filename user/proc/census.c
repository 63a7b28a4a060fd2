#include "proc/census.h"

#include "base/hashmap.h"
#include "base/scope.h"
#include "os/small_file.h"

void census_take(struct census *census)
{
	AUTO_CLOSEDIR DIR *folder = opendir("/proc");

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct counted_process process = { .pid = (uint32_t)strtoul(entry->d_name, NULL,
									    10) };
		AUTO_FREE char *path = mem_printf("/proc/%u/comm", process.pid);

		if (!process.pid || small_file_read(path, process.name, sizeof(process.name)))
			continue;
		process.parent_pid =
			(uint32_t)small_file_status_number((int)process.pid, "\nPPid:");
		VEC_PUSH(census, process);
	}
}

void census_keep_descendants(struct census *census, const uint32_t *pids, size_t count)
{
	AUTO(hashmap_free) struct hashmap family = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		hashmap_put(&family, pids[i], census);
	// A child's id may be lower than its parent's.
	for (size_t before = SIZE_MAX; kept != before;) {
		before = kept;
		for (size_t i = kept; i < census->count; i++) {
			struct counted_process process = census->items[i];

			if (process.pid == (uint32_t)getpid() ||
			    !hashmap_get(&family, process.parent_pid) ||
			    hashmap_put(&family, process.pid, census))
				continue;
			census->items[i] = census->items[kept];
			census->items[kept++] = process;
		}
	}
	census->count = kept;
}
