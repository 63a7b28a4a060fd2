// Time off the CPU: programs on the scheduler's tracepoint follow each thread's waits.
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "profile/labels.h"
#include "sampler/host.h"
#include "source/off_cpu/sweep.h"

#include "source/off_cpu/off_cpu.skel.h"

// Sweeps for waits that are this long come as often, or as rarely as keeps them to a share of
// the CPU.
#define LONG_WAIT_NS (50 * NS_PER_MS)
#define PAUSE_PER_SWEEP_TIME 50

struct off_cpu_source {
	uint64_t sweep_ns; // when the next is due
	struct off_cpu_bpf *bpf;
	struct waits waits;
};

static int create(const struct source_host *host, void **out, struct error *err)
{
	const struct sampler_options *plan = sampler_plan(host->sampler);
	struct off_cpu_source *source = *out = NEW(struct off_cpu_source);
	bool filters_cpus = cpu_set_count(&plan->cpus) < plan->possible_cpus;

	source->waits = (struct waits){ host, .user_only = plan->user_only };
	if (access(KERNEL_BTF, F_OK)) {
		error_say(err, -ENOTSUP, "--off-cpu needs a kernel that was built with BTF");
		return error_remedy(err, -ENOTSUP, "--btf serves only captures of CPU time.");
	}
	struct off_cpu_bpf *bpf = source->bpf =
		off_cpu_bpf__open_opts(sampler_open_options(host->sampler));

	if (!bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	bpf->rodata->filter_cpus = filters_cpus;
	bpf_map__set_max_entries(bpf->maps.target_cpus, plan->possible_cpus);
	int ret = sampler_load(host->sampler, bpf->skeleton, &bpf->rodata->config, err);

	CPU_SET_FOREACH(cpu, &plan->cpus) {
		if (!ret && (ret = sampler_set(host->sampler, "target_cpus", &(__u32){ cpu },
					       &(__u32){ 1 })))
			error_set(err, ret, "make CPU %u a target", cpu);
	}
	return ret;
}

static void destroy(void *context)
{
	AUTO_FREE struct off_cpu_source *source = context;

	waits_free(&source->waits);
	off_cpu_bpf__destroy(source->bpf);
}

static struct sweep_parts parts_of(struct off_cpu_source *source)
{
	return (struct sweep_parts){ &source->waits, bpf_link__fd(source->bpf->links.list_sleepers),
				     bpf_map__fd(source->bpf->maps.sleepers) };
}

static int start(void *context, uint64_t start_ns, struct error *err)
{
	struct off_cpu_source *source = context;

	__atomic_store_n(&source->bpf->bss->off_cpu_start_ns, start_ns, __ATOMIC_SEQ_CST);
	return sweep_at_start(parts_of(source), err);
}

static uint64_t service(void *context, uint64_t now_ns)
{
	struct off_cpu_source *source = context;
	struct error err = { 0 };

	if (!source->waits.host->runtimes->has_stepped)
		return NO_DEADLINE;
	if (now_ns < source->sweep_ns)
		return source->sweep_ns;
	uint64_t used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	source->bpf->bss->off_cpu_long_before_ns = now_ns - LONG_WAIT_NS;
	// The kernel still sends the stacks that this misses.
	if (sweep_long_waits(parts_of(source), &err))
		log_debug("%s", err.message);
	used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used_ns;
	source->sweep_ns = now_ns + MAX(LONG_WAIT_NS, PAUSE_PER_SWEEP_TIME * used_ns);
	return source->sweep_ns;
}

// No wait counts beyond the stop. The programs go on sending the waits that end, and their stacks.
static int stop(void *context, uint64_t *stop_ns, struct error *err)
{
	struct off_cpu_source *source = context;
	const struct source_host *host = source->waits.host;

	*stop_ns = monotonic_ns();
	__atomic_store_n(&source->bpf->bss->off_cpu_stop_ns, *stop_ns, __ATOMIC_SEQ_CST);
	source->waits.expects_repeats = true;
	while (host->serve(host->context))
		continue;
	return sweep_at_end(parts_of(source), err);
}

static void take_record(void *source, const struct record_header *header)
{
	waits_add(&((struct off_cpu_source *)source)->waits, (const struct wait_record *)header);
}

static void take_stack(void *source, const struct sample *sample)
{
	waits_add_stack(&((struct off_cpu_source *)source)->waits, sample);
}

static void flush(void *source)
{
	waits_flush(&((struct off_cpu_source *)source)->waits);
}

static void summarize(const struct profile *profile)
{
	const struct sample_label *preempted = &wait_labels[WAIT_PREEMPTED];
	double seconds[2] = { 0 };

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		const char *state = label_text(profile, profile_sample(profile, sample)->labels,
					       preempted->key);

		seconds[!strcmp(state, preempted->value)] +=
			(double)profile_values(profile, sample)[1] / NS_PER_SEC;
	}
	log_note("Time off the CPU, over all threads: %.3f s blocked, %.3f s preempted", seconds[0],
		 seconds[1]);
}

const struct source_ops off_cpu_source = {
	.name = "off-cpu",
	.sample_types = { { "switches", "count" }, { "blocked", "nanoseconds" } },
	.noun = "wait",
	.activity = " off the CPU,",
	.weight_title = "off CPU",
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.service = service,
	.take_record = take_record,
	.take_stack = take_stack,
	.flush = flush,
	.summarize = summarize,
};
