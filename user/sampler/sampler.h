// The kernel's side of a capture: what all sources of samples share there.
#pragma once

#include <stdbool.h>

#include "include/runtimes.h"
#include "os/cpu_set.h"
#include "sampler/map_sizes.h"
#include "sampler/sample.h"
#include "sampler/tables.h"

#define MAX_SOURCES 8

struct sampler_options {
	uint32_t frequency_hz;
	uint32_t event_hz; // how many more samples a second and CPU the maps are to have room for
	enum unwind_mode unwind_mode;
	struct cpu_set cpus; // empty for all
	// With no filter every task is a target. With several, those that pass any.
	bool filter_names;
	bool filter_pids;
	bool filter_cgroups;
	bool user_only;
	bool no_timeline;
	bool keep_threads;
	bool has_cgroup_v1;
	bool assume_usercopy_fix; // see sampler/usercopy_bug.h
	const char *btf_path;	  // null for the kernel's own
	struct map_sizes sizes;
	size_t source_count;

	// The sampler fills in the rest.
	uint64_t period_ns;
	uint64_t drain_interval_ns;
	// A callchain of perf's that is this deep may have been cut.
	uint32_t trace_depth;
	uint32_t possible_cpus;
	uint64_t map_bytes; // once the sources are loaded
};

struct bpf_object_open_opts;
struct bpf_object_skeleton;
struct bpf_program;
struct sampler;

// As --unwind takes it.
const char *unwind_mode_name(enum unwind_mode mode);
// The mode that this host allows in place of the one asked for. `*why` says why it differs.
enum unwind_mode sampler_choose_mode(const struct sampler_options *options, const char **why);

// `sink` takes what is read or drained.
int sampler_create(const struct sampler_options *asked, struct sample_sink sink,
		   struct sampler **out, struct error *err);
void sampler_destroy(struct sampler *sampler);
// The options as the sampler has completed them.
const struct sampler_options *sampler_plan(const struct sampler *sampler);

// Each source opens its BPF object with these options, and then has it loaded. `config` is the
// object's own variable of that name, whose `thinning` is left as it is. The functions further
// below need a loaded object.
const struct bpf_object_open_opts *sampler_open_options(const struct sampler *sampler);
int sampler_load(struct sampler *sampler, struct bpf_object_skeleton *skeleton,
		 struct sampler_config *config, struct error *err);
// Before that: leaves out the programs whose names start so.
void sampler_skip_programs(struct bpf_object_skeleton *skeleton, const char *prefix);
// Afterwards: the one of a program's forms that is to be attached (see DEFINE_PROGRAMS).
struct bpf_program *sampler_find_program(const struct sampler *sampler,
					 const struct bpf_object_skeleton *skeleton,
					 const char *name);

// Starts loading those programs, the first time. Returns whether they are running. Without the
// steppers, the kernel copies the stacks that need them.
bool sampler_load_late(struct sampler *sampler, enum late_programs programs);
// Whether this kernel can have the readers that are not there from the start.
bool sampler_can_read_late(const struct sampler *sampler);
// Before the sources' objects are destroyed.
void sampler_unload_late(struct sampler *sampler);

struct tables *sampler_tables(const struct sampler *sampler);
struct shared_state *sampler_shared_state(const struct sampler *sampler);

// Sets an entry of a map, or removes it if `value` is null. Returns 0 or -errno.
int sampler_set(struct sampler *sampler, const char *map, const void *key, const void *value);
// Only before attaching. The process's children become targets too.
int sampler_add_pid(struct sampler *sampler, uint32_t pid, struct error *err);
// At any time. The cgroup's descendants become targets too.
int sampler_add_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id,
		       struct error *err);
void sampler_remove_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id);

// Attaches the programs that name their hook. The kernel then follows forks, execs and cgroups.
int sampler_attach(struct sampler *sampler, struct error *err);
// This can take a good part of a second.
void sampler_detach(struct sampler *sampler);

// Readable when a record waits in the ring.
int sampler_ring_fd(const struct sampler *sampler);
// Reads a few records, so that a busy ring cannot starve the caller. False if there were none.
bool sampler_read_ring(struct sampler *sampler);
// Delivers every sample that the maps have counted, and those of the ring up to that time.
int sampler_drain(struct sampler *sampler, uint64_t until_ns, struct error *err);

// Of one source, since the start and over all CPUs.
struct sample_counters sampler_counters(const struct sampler *sampler, size_t source);
