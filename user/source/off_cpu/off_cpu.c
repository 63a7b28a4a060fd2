// Time off the CPU: programs on the scheduler's tracepoint follow each thread's waits.
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "sampler/host.h"
#include "source/off_cpu/cause.h"
#include "source/off_cpu/sweep.h"

#include "source/off_cpu/off_cpu.skel.h"

// Sweeps for waits that are this long come as often, or as rarely as keeps them to a share of
// the CPU.
#define LONG_WAIT_NS (50 * NS_PER_MS)
#define PAUSE_PER_SWEEP_TIME 50

struct off_cpu_source {
	uint64_t sweep_ns; // when the next is due
	uint64_t cut_ns;
	struct off_cpu_bpf *bpf;
	struct waits waits;
};

static int create(const struct source_host *host, const char *event, void **out, struct error *err)
{
	const struct sampler_options *plan = sampler_plan(host->sampler);
	struct off_cpu_source *source = *out = NEW(struct off_cpu_source);

	source->waits = (struct waits){ host, .user_only = plan->user_only };
	if (access(KERNEL_BTF, F_OK)) {
		error_say(err, -ENOTSUP, "-e %s needs a kernel that was built with BTF", event);
		return error_remedy(err, -ENOTSUP, "--btf is not enough for it.");
	}
	struct off_cpu_bpf *bpf = source->bpf =
		off_cpu_bpf__open_opts(sampler_open_options(host->sampler));

	if (!bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	sampler_skip_programs(bpf->skeleton,
			      host->options.takes_waker_stacks ? "note_waker" : "waker_");
	return sampler_load(host->sampler, bpf->skeleton, &bpf->rodata->config, err);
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

	source->waits.window_start_ns = start_ns;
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

	*stop_ns = *stop_ns ?: monotonic_ns();
	__atomic_store_n(&source->bpf->bss->off_cpu_stop_ns, *stop_ns, __ATOMIC_SEQ_CST);
	source->waits.expects_repeats = true;
	while (host->serve(host->context))
		continue;
	return sweep_at_end(parts_of(source), err);
}

static void cut(void *context, uint64_t end_ns)
{
	struct off_cpu_source *source = context;
	struct error err = { 0 };

	source->bpf->bss->off_cpu_cut_ns = source->cut_ns = end_ns;
	// What this misses counts in a later window.
	if (sweep_at_cut(parts_of(source), &err))
		log_debug("%s", err.message);
	source->bpf->bss->off_cpu_cut_ns = 0;
}

static void take_record(void *source, const struct record_header *header)
{
	waits_add(&((struct off_cpu_source *)source)->waits, (const struct wait_record *)header);
}

static void take_stack(void *source, const struct sample *sample)
{
	waits_add_stack(&((struct off_cpu_source *)source)->waits, sample);
}

static void flush(void *context, bool is_last)
{
	struct off_cpu_source *source = context;

	waits_flush(&source->waits, is_last);
	source->waits.window_start_ns = source->cut_ns;
}

const struct source_ops off_cpu_source = {
	.is_shared = true,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.cut = cut,
	.service = service,
	.take_record = take_record,
	.take_stack = take_stack,
	.flush = flush,
	.relabel = causes_relabel,
};
