// Hits of one of perf's events: a counter, a tracepoint or a probe.
#include <sys/ioctl.h>

#include "base/log.h"
#include "base/text.h"
#include "sampler/host.h"
#include "source/cpu_events.h"
#include "source/hits/counters.h"
#include "source/hits/tracepoints.h"
#include "source/probes.h"
#include "source/thinning.h"

#include "source/hits/hits.skel.h"

struct hits_source {
	const struct source_host *host;
	struct hits_bpf *bpf;
	const char *program;
	struct perf_event_attr attr;
	// It uses one of these three.
	struct cpu_events counters;
	int tracepoint_fd;
	struct probed_file file;
	struct probe_links links;
};

// uprobe:PATH:SYMBOL or usdt:PATH:PROVIDER:NAME
static int find_probe(struct hits_source *source, const char *event, struct error *err)
{
	bool is_static = text_starts_with(event, "usdt:");
	AUTO_FREE char *path = mem_strdup(strchr(event, ':') + 1);
	char *name = strchr(path, ':');

	if (!name || name == path || !name[1] || (is_static && !strchr(name + 1, ':')))
		return error_say(err, -EINVAL, "'%s' is not of the form %s", event,
				 is_static ? "usdt:PATH:PROVIDER:NAME" : "uprobe:PATH:SYMBOL");
	*name++ = '\0';
	return probed_file_open(&source->file, path, err)
		       ?: probed_file_require(&source->file,
					      is_static ? SITES_STATIC : SITES_FUNCTION, name, err);
}

static int find_event(struct hits_source *source, const char *event, struct error *err)
{
	const struct sampler_options *plan = sampler_plan(source->host->sampler);
	uint32_t period = source->host->options.period;
	struct perf_event_attr *attr = &source->attr;
	uint64_t id = 0;

	if (text_starts_with(event, "uprobe:") || text_starts_with(event, "usdt:")) {
		source->program = "probe";
		return find_probe(source, event, err);
	}
	if (!counter_find(event, attr)) {
		int ret = tracepoint_find(event, &id, err);

		source->program = "tracepoint";
		*attr = (struct perf_event_attr){ PERF_TYPE_TRACEPOINT, .config = id };
		return ret;
	}
	source->program = "overflow";
	attr->sample_period = 1;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	// The hardware keeps the period.
	source->bpf->rodata->config.thinning.period = 1;
	attr->freq = !period;
	attr->sample_period = period ?: plan->frequency_hz;
	attr->exclude_kernel = plan->user_only;
	return counter_check(event, err);
}

static int create(const struct source_host *host, const char *event, void **out, struct error *err)
{
	static const char *const programs[] = { "overflow", "tracepoint", "probe" };
	struct hits_source *source = *out = NEW(struct hits_source);

	source->host = host;
	source->tracepoint_fd = -1;
	source->bpf = hits_bpf__open_opts(sampler_open_options(host->sampler));
	if (!source->bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	source->bpf->rodata->config.thinning = thinning_for(host->options.period, 1);
	int ret = find_event(source, event, err);

	for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
		if (strcmp(programs[i], source->program) != 0)
			sampler_skip_programs(source->bpf->skeleton, programs[i]);
	}
	return ret
		       ?: sampler_load(host->sampler, source->bpf->skeleton,
				       &source->bpf->rodata->config, err);
}

static int stop(void *context, uint64_t *stop_ns, struct error *err __attribute__((unused)))
{
	struct hits_source *source = context;

	*stop_ns = *stop_ns ?: monotonic_ns();
	cpu_events_stop(&source->counters);
	close_fd(&source->tracepoint_fd);
	probe_links_free(&source->links);
	return 0;
}

static void destroy(void *context)
{
	AUTO_FREE struct hits_source *source = context;

	stop(source, &(uint64_t){ 0 }, NULL);
	probed_file_free(&source->file);
	hits_bpf__destroy(source->bpf);
}

static int start_probe(struct hits_source *source, struct bpf_program *program, struct error *err)
{
	const struct event_options *options = &source->host->options;
	uint32_t other = options->pid_count ? probed_file_find_user(&source->file, options->pids,
								    options->pid_count)
					    : 0;
	int ret = 0;

	if (other)
		log_note("Process %u uses %s too. To spare it, the probe is only in the target "
			 "itself, and not in its children.",
			 other, source->file.path);
	VEC_FOREACH(site, &source->file.sites) {
		for (size_t i = 0; !ret && i < (other ? options->pid_count : 1); i++)
			ret = probe_attach(&source->links, program, &source->file, site,
					   other ? (int)options->pids[i] : EVERY_PROCESS, false,
					   err);
	}
	return ret;
}

static int start(void *context, uint64_t start_ns __attribute__((unused)), struct error *err)
{
	struct hits_source *source = context;
	struct sampler *sampler = source->host->sampler;
	struct bpf_program *program =
		sampler_find_program(sampler, source->bpf->skeleton, source->program);

	if (source->file.path)
		return start_probe(source, program, err);
	if (source->attr.type != PERF_TYPE_TRACEPOINT)
		return cpu_events_start(&source->counters, source->attr, bpf_program__fd(program),
					&sampler_plan(sampler)->cpus, err);
	// The program runs for the hits of every task, whichever the event itself follows.
	int fd = source->tracepoint_fd = perf_event_open_typed(source->attr, PERF_THIS_THREAD);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)))
		return host_explain_refusal(
			err, error_set(err, fd < 0 ? fd : -errno, "attach to the tracepoint"));
	return 0;
}

static void follow_cpus(void *source)
{
	cpu_events_follow(&((struct hits_source *)source)->counters);
}

const struct source_ops hits_source = {
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.follow_cpus = follow_cpus,
};
