// The BPF side of a capture: load, attach, drain.
#pragma once

#include <stdbool.h>

#include "os/cpu_set.h"
#include "sampler/interpreters.h"
#include "sampler/map_sizes.h"
#include "sampler/raw_sample.h"
#include "sampler/sleepers.h"
#include "sampler/tables.h"

struct sampler_options {
	uint32_t frequency_hz;
	enum unwind_mode unwind_mode;
	struct cpu_set cpus; // empty for all
	// With neither filter every task is a target. With both, those that pass either.
	bool filter_pids;
	bool filter_cgroups;
	bool off_cpu; // waits in place of timer ticks
	bool user_only;
	bool keep_threads;
	bool has_cgroup_v1;
	bool assume_usercopy_fix; // see sampler/usercopy_bug.h
	const char *btf_path;	  // null for the kernel's own
	struct map_sizes sizes;
};

// What the sampler settled on.
struct sampler_plan {
	enum unwind_mode unwind_mode;
	bool off_cpu;
	uint64_t period_ns;
	uint64_t drain_interval_ns;
	// A stack of the kernel's own walk that is this deep may have been cut.
	uint32_t trace_depth;
	uint32_t possible_cpus; // a per-CPU map has a value for each
	uint64_t map_bytes;
};

struct sampler;

// As --unwind takes it.
const char *unwind_mode_name(enum unwind_mode mode);
// The mode that this host allows in place of the one asked for. `*why` says why it differs.
enum unwind_mode sampler_choose_mode(const struct sampler_options *options, const char **why);

int sampler_create(const struct sampler_options *asked, struct sampler **out, struct error *err);
void sampler_destroy(struct sampler *sampler);

const struct sampler_plan *sampler_plan(const struct sampler *sampler);
struct tables *sampler_tables(const struct sampler *sampler);
struct sleepers *sampler_sleepers(struct sampler *sampler);
// NULL if this mode reads no memory of a process.
struct interpreters *sampler_interpreters(struct sampler *sampler);

// From here on the kernel follows forks, execs and new cgroups.
int sampler_attach(struct sampler *sampler, struct error *err);
// These two come before that. Children inherit.
int sampler_add_pid(struct sampler *sampler, uint32_t pid, struct error *err);
void sampler_add_pid_at_exec(struct sampler *sampler, uint32_t pid);
// At any time. Descendants are included.
int sampler_add_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id,
		       struct error *err);
void sampler_remove_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id);
// How often the ring had no room to tell of a new cgroup.
uint64_t sampler_unreported_cgroups(const struct sampler *sampler);

int sampler_start(struct sampler *sampler, struct error *err);
// What was sampled still has to be read and drained. Returns the time at which the ticks ended:
// letting go of the kernel's hooks can take a good part of a second more.
uint64_t sampler_stop(struct sampler *sampler);
// Keeps the timers out of step with the workload, and returns when to call again.
uint64_t sampler_dither(struct sampler *sampler, uint64_t now_ns);
void sampler_follow_cpus(struct sampler *sampler);

// Readable when a sample waits in the ring.
int sampler_ring_fd(const struct sampler *sampler);
// Returns how many it read, which is at most `limit`.
size_t sampler_read_ring(struct sampler *sampler, size_t limit, struct sample_sink sink);
// Delivers every sample that the maps had counted when it was called.
int sampler_drain(struct sampler *sampler, struct sample_sink sink, struct error *err);

// Since the start, over all CPUs.
struct sample_counters sampler_counters(const struct sampler *sampler);
