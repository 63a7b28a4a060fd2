// CPU time: timers on each CPU run the BPF program.
#include "base/clock.h"
#include "source/cpu/timers.h"
#include "source/source.h"

#include "source/cpu/cpu.skel.h"

struct cpu_source {
	const struct source_host *host;
	struct cpu_bpf *bpf;
	struct timers *timers;
};

static int create(const struct source_host *host, const char *event __attribute__((unused)),
		  void **out, struct error *err)
{
	const struct sampler_options *plan = sampler_plan(host->sampler);
	struct cpu_source *source = *out = NEW(struct cpu_source);
	const struct timers_options timing = {
		.cpus = plan->cpus,
		.period_ns = plan->period_ns,
		.seed = monotonic_ns(),
		.is_continuous = host->is_continuous,
		.skip_idle = plan->filter_pids || plan->filter_names || plan->filter_cgroups ||
			     plan->user_only,
	};
	int ret = timers_create(&timing, &source->timers, err);

	source->host = host;
	if (ret)
		return ret;
	source->bpf = cpu_bpf__open_opts(sampler_open_options(host->sampler));
	if (!source->bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	return sampler_load(host->sampler, source->bpf->skeleton, &source->bpf->rodata->config,
			    err);
}

static void destroy(void *context)
{
	AUTO_FREE struct cpu_source *source = context;

	timers_destroy(source->timers);
	cpu_bpf__destroy(source->bpf);
}

static int start(void *context, uint64_t start_ns __attribute__((unused)), struct error *err)
{
	const struct cpu_source *source = context;

	return timers_start(source->timers,
			    bpf_program__fd(sampler_find_program(source->host->sampler,
								 source->bpf->skeleton, "sample")),
			    err);
}

static int stop(void *source, uint64_t *stop_ns, struct error *err __attribute__((unused)))
{
	*stop_ns = timers_stop(((struct cpu_source *)source)->timers);
	return 0;
}

static uint64_t service(void *source, uint64_t now_ns)
{
	return timers_dither(((struct cpu_source *)source)->timers, now_ns);
}

static void follow_cpus(void *source)
{
	timers_follow_cpus(((struct cpu_source *)source)->timers);
}

// Among waits, a tick says that it is none.
static void take_stack(void *context, const struct sample *given)
{
	const struct source_host *host = ((struct cpu_source *)context)->host;
	struct sample sample = *given;

	sample.labels = &(const struct sample_label){ "state", "running" };
	sample.label_count = !host->samples_cpu_alone;
	host->count(host->context, &sample);
}

const struct source_ops cpu_source = {
	.samples_cpu_time = true,
	.is_shared = true,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.service = service,
	.follow_cpus = follow_cpus,
	.take_stack = take_stack,
};
