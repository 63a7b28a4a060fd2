#include "sampler/sampler.h"

#include <bpf/bpf.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/scope.h"
#include "sampler/drain.h"
#include "sampler/host.h"
#include "sampler/load.h"
#include "sampler/ring.h"
#include "sampler/usercopy_bug.h"
#include "source/cpu/timers.h"

struct sampler {
	struct sampler_plan plan;
	struct sonde_bpf *bpf;
	struct timers *timers;
	struct tables *tables;
	struct interpreters interpreters;
	struct sleepers sleepers;
	struct sample_ring *ring;
	uint64_t overflows_at_drain[2]; // for each set
};

DEFINE_AUTO(sampler);

const char *unwind_mode_name(enum unwind_mode mode)
{
	return mode == UNWIND_AUTO ? "auto" : mode == UNWIND_COPY ? "copy" : "fp";
}

enum unwind_mode sampler_choose_mode(const struct sampler_options *options, const char **why)
{
	*why = NULL;
	if (options->unwind_mode != UNWIND_FP && !options->assume_usercopy_fix &&
	    usercopy_can_deadlock_here()) {
		*why = "reading a stack from BPF can freeze this kernel (5.19, 6.0, 6.1 before "
		       ".36, 6.2, 6.3 before .10), so sonde follows frame pointers only. Upgrade "
		       "the kernel, or pass --assume-usercopy-fix if its vendor has fixed it";
		return UNWIND_FP;
	}
	if (options->unwind_mode == UNWIND_AUTO && !host_has_bpf_loop()) {
		*why = "this kernel has no bpf_loop, so every stack is copied. That gives the same "
		       "stacks at a higher cost. Linux 5.17 and later walk them in place";
		return UNWIND_COPY;
	}
	return options->unwind_mode;
}

// Leaves in `cpus` those to sample. Counts those of them that are online now, and all of the
// host's.
static int choose_cpus(struct cpu_set *cpus, uint32_t *online_count, uint32_t *possible_count,
		       struct error *err)
{
	struct cpu_set possible;
	struct cpu_set online;
	int ret = cpu_set_read_possible(&possible, err);

	if (ret || (ret = cpu_set_read_online(&online, err)))
		return ret;
	*possible_count = cpu_set_count(&possible);
	if (!cpu_set_count(cpus))
		*cpus = possible;
	CPU_SET_FOREACH(cpu, cpus) {
		if (!cpu_set_has(&possible, cpu)) {
			error_say(err, -ENODEV, "this host has no CPU %u", cpu);
			return error_remedy(err, -ENODEV,
					    "/sys/devices/system/cpu/online lists them.");
		}
	}
	cpu_set_intersect(&online, cpus);
	*online_count = cpu_set_count(&online);
	if (!*online_count)
		log_warning(
			"the chosen CPUs are offline, and will be sampled only if they come back");
	return 0;
}

static int check_host(const struct sampler_options *options, struct error *err)
{
	int ret = host_check_rate(options->frequency_hz, err);

	if (!ret && options->off_cpu)
		ret = host_check_off_cpu(err);
	if (!ret)
		ret = host_check_privileges(err);
	if (!ret)
		ret = host_check_proc(err);
	if (!ret)
		ret = host_check_bpf(err);
	return ret ? ret : host_check_btf(options->btf_path, err);
}

static void wait_out(void *context)
{
	struct sampler *sampler = context;

	timers_wait_out(sampler->timers);
	sleepers_wait_out(&sampler->sleepers);
}

int sampler_create(const struct sampler_options *asked, struct sampler **out, struct error *err)
{
	AUTO_DESTROY(sampler) struct sampler *sampler = NEW(struct sampler);
	struct sampler_options options = *asked;
	struct sampler_plan *plan = &sampler->plan;
	uint64_t seeds[2] = { monotonic_ns(), clock_ns(CLOCK_REALTIME) };
	uint32_t cpu_count = 0;
	const char *why;
	int ret = check_host(&options, err);

	if (ret || (ret = choose_cpus(&options.cpus, &cpu_count, &plan->possible_cpus, err)) ||
	    (ret = host_trace_depth(&plan->trace_depth, err)))
		return ret;
	options.unwind_mode = plan->unwind_mode = sampler_choose_mode(&options, &why);
	if (why)
		log_warning("%s", why);
	if (getrandom(seeds, sizeof(seeds), GRND_NONBLOCK) < 0)
		log_debug("no random numbers yet: seeding from the clocks");
	plan->period_ns = NS_PER_SEC / options.frequency_hz;
	plan->off_cpu = options.off_cpu;
	// Waits and their stacks all go through the ring.
	if (options.off_cpu)
		options.sizes.counts = options.sizes.chunks = options.sizes.traces = 1;
	plan->drain_interval_ns = map_sizes_complete(
		&options.sizes, (uint64_t)cpu_count * options.frequency_hz, options.unwind_mode);

	static const struct cpu_set no_cpus;
	const struct timers_options timing = {
		.cpus = options.off_cpu ? no_cpus : options.cpus,
		.period_ns = plan->period_ns,
		.seed = seeds[1],
		.skip_idle = options.filter_pids || options.filter_cgroups || options.user_only,
	};

	if ((ret = timers_create(&timing, &sampler->timers, err)) ||
	    (ret = load_programs(&options, plan, seeds[0], &sampler->bpf, err)))
		return ret;
	sampler->interpreters.bpf = sampler->sleepers.bpf = sampler->bpf;
	if (sampler->bpf->rodata->config.filter_cpus)
		sleepers_choose_cpus(&sampler->sleepers, &options.cpus);
	ret = load_map_bytes(sampler->bpf, &plan->map_bytes, err);
	if (!ret)
		ret = tables_create(sampler->bpf, wait_out, sampler, &sampler->tables, err);
	if (!ret)
		ret = sample_ring_create(bpf_map__fd(sampler->bpf->maps.ring), &sampler->ring, err);
	if (!ret)
		*out = TAKE(sampler);
	return ret;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	timers_destroy(sampler->timers);
	sample_ring_destroy(sampler->ring);
	tables_destroy(sampler->tables);
	sonde_bpf__destroy(sampler->bpf);
	free(sampler);
}

const struct sampler_plan *sampler_plan(const struct sampler *sampler)
{
	return &sampler->plan;
}

struct tables *sampler_tables(const struct sampler *sampler)
{
	return sampler->tables;
}

struct sleepers *sampler_sleepers(struct sampler *sampler)
{
	return &sampler->sleepers;
}

struct interpreters *sampler_interpreters(struct sampler *sampler)
{
	return sampler->plan.unwind_mode == UNWIND_FP ? NULL : &sampler->interpreters;
}

int sampler_add_pid(struct sampler *sampler, uint32_t pid, struct error *err)
{
	int fd = bpf_map__fd(sampler->bpf->maps.target_pids);
	__u32 index = pid / 64;
	__u64 word = 0;
	int ret = bpf_map_lookup_elem(fd, &index, &word);

	word |= 1ULL << (pid % 64);
	if (!ret)
		ret = bpf_map_update_elem(fd, &index, &word, BPF_ANY);
	return ret ? error_set(err, ret, "make process %u a target", pid) : 0;
}

void sampler_add_pid_at_exec(struct sampler *sampler, uint32_t pid)
{
	sampler->bpf->bss->pid_awaiting_exec = pid;
}

int sampler_add_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id,
		       struct error *err)
{
	__u64 key = target_cgroup_key(hierarchy_id, cgroup_id);
	int ret = bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.target_cgroups), &key,
				      &(__u8){ 1 }, BPF_ANY);

	if (hierarchy_id)
		sampler->bpf->bss->target_v1_hierarchies |= 1ULL << (hierarchy_id % 64);
	if (ret == -E2BIG)
		return error_say(err, ret, "more than %d cgroups are targets", MAX_TARGET_CGROUPS);
	return ret ? error_set(err, ret, "make a cgroup a target") : 0;
}

void sampler_remove_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id)
{
	__u64 key = target_cgroup_key(hierarchy_id, cgroup_id);

	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.target_cgroups), &key);
}

uint64_t sampler_unreported_cgroups(const struct sampler *sampler)
{
	return __atomic_load_n(&sampler->bpf->bss->cgroups_unreported, __ATOMIC_RELAXED);
}

int sampler_attach(struct sampler *sampler, struct error *err)
{
	int ret = sonde_bpf__attach(sampler->bpf);

	return ret ? host_explain_refusal(err,
					  error_set(err, ret, "attach to the kernel's tracepoints"))
		   : 0;
}

int sampler_start(struct sampler *sampler, struct error *err)
{
	return timers_start(sampler->timers, load_sampling_program_fd(sampler->bpf), err);
}

uint64_t sampler_stop(struct sampler *sampler)
{
	uint64_t stop_ns = timers_stop(sampler->timers);

	sonde_bpf__detach(sampler->bpf);
	return stop_ns;
}

uint64_t sampler_dither(struct sampler *sampler, uint64_t now_ns)
{
	return timers_dither(sampler->timers, now_ns);
}

void sampler_follow_cpus(struct sampler *sampler)
{
	timers_follow_cpus(sampler->timers);
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return sample_ring_fd(sampler->ring);
}

size_t sampler_read_ring(struct sampler *sampler, size_t limit, struct sample_sink sink)
{
	return sample_ring_read(sampler->ring, limit, sink, sampler->plan.period_ns);
}

int sampler_drain(struct sampler *sampler, struct sample_sink sink, struct error *err)
{
	struct sonde_bpf *bpf = sampler->bpf;
	const struct map_set sets[] = {
		{ bpf->maps.counts_0, bpf->maps.chunks_0, bpf->maps.traces_0 },
		{ bpf->maps.counts_1, bpf->maps.chunks_1, bpf->maps.traces_1 },
	};
	__u32 full = bpf->bss->active_set;

	__atomic_store_n(&bpf->bss->active_set, !full, __ATOMIC_SEQ_CST);
	timers_wait_out(sampler->timers);

	uint64_t overflows = sampler_counters(sampler).overflows;
	bool had_overflow = overflows != sampler->overflows_at_drain[full];

	sampler->overflows_at_drain[full] = overflows;
	return drain_map_set(&sets[full], had_overflow, sink, err);
}

struct sample_counters sampler_counters(const struct sampler *sampler)
{
	size_t cpu_count = sampler->plan.possible_cpus;
	AUTO_FREE struct sample_counters *each = mem_alloc(cpu_count, sizeof(*each));
	struct sample_counters sum = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.counters), &(__u32){ 0 }, each);
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		sum.passed += each[cpu].passed;
		sum.left_out += each[cpu].left_out;
		sum.busy_ns += each[cpu].busy_ns;
		sum.overflows += each[cpu].overflows;
		for (size_t reason = 0; reason < LOST_REASON_COUNT; reason++) {
			sum.lost[reason] += each[cpu].lost[reason];
			sum.lost_ns[reason] += each[cpu].lost_ns[reason];
		}
	}
	return sum;
}
