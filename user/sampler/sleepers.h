// The kernel's list of threads that are off the CPU (see include/off_cpu.h).
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "include/off_cpu.h"
#include "os/cpu_set.h"

struct sonde_bpf;

struct sleepers {
	struct sonde_bpf *bpf; // loaded
};

// Waits on other CPUs are left out, if the program was loaded to filter them.
void sleepers_choose_cpus(struct sleepers *sleepers, const struct cpu_set *cpus);
void sleepers_start(struct sleepers *sleepers, uint64_t now_ns);
// No wait counts beyond that time. The programs go on sending those that end, and their stacks.
void sleepers_stop(struct sleepers *sleepers, uint64_t now_ns);
// Until no stack is being walked by tables as they were before the call.
void sleepers_wait_out(const struct sleepers *sleepers);

// Once attached. Before the stop it also begins the waits of those that are asleep already.
int sleepers_list(struct sleepers *sleepers,
		  void (*take)(void *context, const struct sleeper_record *record), void *context,
		  struct error *err);
// Whether the thread's user stack is still as it was when it was listed.
bool sleepers_have_stayed(const struct sleepers *sleepers, const struct sleeper_record *record);
