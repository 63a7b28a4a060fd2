// The parts of /proc/PID that wait for the lock on a process's address space. A process that is
// stuck with that lock held costs one short wait, and is then passed over for as long as it stays
// so.
#pragma once

#include "proc/procfs.h"

// As procfs_read_regions(), into an empty list.
bool memory_map_list(uint32_t tid, struct region_list *list);
// An O_PATH descriptor for the file that is mapped at exactly that range, or -errno.
int memory_map_locate(uint32_t tid, uint64_t start, uint64_t end);
