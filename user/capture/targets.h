// Whom a capture samples: telling the kernel, and keeping count of their CPU time.
#pragma once

#include "capture/charge.h"
#include "capture/name_patterns.h"
#include "container/selection.h"
#include "sampler/sampler.h"

// A task is sampled if any of these takes it in, and with none every task is. What it points to
// must outlive the capture.
struct target_options {
	const uint32_t *pids;
	size_t pid_count;
	bool takes_children;		   // the descendants that those have already
	const struct name_patterns *names; // may be null
	uint32_t launched_pid;		   // a child that waits to call exec, or 0
	struct selection_options selection;
};

// The samples and the kernel's own account, up to the last moment at which both could be had.
struct cpu_check {
	bool is_known;
	bool is_final;	  // it goes up to the capture's end
	uint64_t samples; // with those that --user-only left out
	struct charge charged;
};

struct targets;

// Sets the filters in `sampling`. `cgroups` must outlive the targets.
int targets_create(const struct target_options *options, struct cgroups *cgroups,
		   bool samples_cpu_time, struct sampler_options *sampling, struct targets **out,
		   struct error *err);
void targets_destroy(struct targets *targets);
// Whether they are only some processes and their descendants.
bool targets_are_processes(const struct targets *targets);
// Those processes, if so, with the descendants that targets_attach() has found. Otherwise none.
const uint32_t *targets_processes(const struct targets *targets, size_t *count);

// Just before sampling starts. Both must outlive the targets.
int targets_attach(struct targets *targets, struct sampler *sampler, struct processes *processes,
		   struct error *err);
// Takes in a cgroup that has just been made, if it belongs.
void targets_consider_cgroup(struct targets *targets, uint32_t hierarchy_id, uint64_t id);
// Looks for all that belong: after news of some was lost, or while names are awaited.
bool targets_await_names(const struct targets *targets);
void targets_list_cgroups(struct targets *targets);

// Reads the kernel's account now, when there have been that many samples.
void targets_check(struct targets *targets, uint64_t samples, bool is_last);
struct cpu_check targets_cpu_check(const struct targets *targets);

void targets_note_program(struct targets *targets);
// The module of the first target process's program, as it was last noted, or 0.
uint32_t targets_main_module(const struct targets *targets);
