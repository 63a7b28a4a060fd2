#include "capture/capture.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "capture/expiry.h"
#include "capture/pipeline.h"
#include "capture/window.h"
#include "os/small_file.h"

// An exec brings a burst of events, which one wake-up can serve. Few samples fall within half a
// period, and the smallest ring outlasts the longest pause.
#define MIN_EVENT_PAUSE_NS (2 * NS_PER_MS)
#define MAX_EVENT_PAUSE_NS (20 * NS_PER_MS)
// After this many at once the pause is the shortest, since a ring may be about to fill.
#define MANY_EVENTS 256
#define FOLLOW_CPUS_INTERVAL_NS (900 * NS_PER_MS)
#define EXPIRY_INTERVAL_NS (60 * NS_PER_SEC)

enum source {
	SOURCE_RING,
	SOURCE_EVENTS,
	SOURCE_LISTINGS,
	SOURCE_RULES,
	SOURCE_NAMES,
	SOURCE_RUNTIMES,
	SOURCE_COUNT
};

struct capture {
	struct pipeline parts;
	int epoll_fd;

	struct window_options window_options;
	struct window *window; // null once the last has been closed
	VEC(struct window *) closed;
	struct sample_counters counters; // at the last drain
	struct checkpoint so_far;
	struct history history;
	uint64_t unreported_cgroups;

	uint64_t start_ns;
	uint64_t stop_ns; // 0 while sampling
	// When each is next due.
	uint64_t drain_ns;
	uint64_t dither_ns;
	uint64_t events_ns;
	uint64_t follow_cpus_ns;
	uint64_t expiry_ns;
};

static void take_stack(void *context, const struct stack_sample *sample)
{
	struct capture *capture = context;

	window_add(capture->window, sample);
	if (sample->end == END_NO_USER_STACK)
		return;
	capture->so_far.user_samples += sample->count;
	if (sample->walker == WALKER_KERNEL)
		capture->so_far.user_walked_in_kernel += sample->count;
}

static int watch(struct capture *capture, int operation, enum source source, uint32_t events)
{
	const int fds[] = {
		[SOURCE_RING] = sampler_ring_fd(capture->parts.sampler),
		[SOURCE_EVENTS] = side_band_fd(capture->parts.side_band),
		[SOURCE_LISTINGS] = processes_fd(capture->parts.processes),
		[SOURCE_RULES] = rule_store_fd(capture->parts.rules),
		[SOURCE_NAMES] = namer_fd(capture->parts.namer),
		[SOURCE_RUNTIMES] = runtime_set_fd(capture->parts.runtimes),
	};

	return epoll_ctl(capture->epoll_fd, operation, fds[source],
			 &(struct epoll_event){ events, { .u32 = source } });
}

int capture_start(const struct capture_options *options, struct capture **out, struct error *err)
{
	AUTO_DESTROY(capture) struct capture *capture = NEW(struct capture);

	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	int ret = pipeline_create(&capture->parts, options,
				  (struct stack_sink){ take_stack, capture }, err);

	if (ret)
		return ret;
	const struct sampler_plan *plan = sampler_plan(capture->parts.sampler);

	for (enum source source = 0; source < SOURCE_COUNT; source++) {
		if (watch(capture, EPOLL_CTL_ADD, source, EPOLLIN))
			return error_set(err, -errno, "add to an epoll descriptor");
	}
	capture->window_options = (struct window_options){
		.files = capture->parts.files,
		.namer = capture->parts.namer,
		.runtimes = capture->parts.runtimes,
		.cgroups = capture->parts.cgroups,
		.period_ns = plan->period_ns,
		.kernel_depth = plan->off_cpu ? MAX_KERNEL_FRAMES : plan->trace_depth,
		.off_cpu = plan->off_cpu,
		.max_bytes = capture->parts.shares.window_bytes,
		.keep_threads = options->sampler.keep_threads,
	};
	capture->window = window_create(&capture->window_options);
	capture->start_ns = monotonic_ns();
	capture->drain_ns = capture->start_ns + plan->drain_interval_ns;
	capture->events_ns = NO_DEADLINE;
	ret = pipeline_start(&capture->parts, capture->start_ns, err);
	if (!ret)
		*out = TAKE(capture);
	return ret;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	pipeline_free(&capture->parts);
	window_destroy(capture->window);
	VEC_FOREACH(window, &capture->closed)
		window_destroy(*window);
	VEC_FREE(&capture->closed);
	close_fd(&capture->epoll_fd);
	free(capture);
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll_fd;
}

uint64_t capture_deadline_ns(const struct capture *capture)
{
	if (capture->stop_ns)
		return NO_DEADLINE;
	return MIN(MIN(capture->drain_ns, capture->dither_ns), capture->events_ns);
}

static void before_closing(void *context, struct mapped_file *file, bool is_last)
{
	struct capture *capture = context;

	rule_store_close_file(capture->parts.rules, file->module_id);
	if (capture->window && is_last)
		window_name_module(capture->window, file->module_id);
}

static void add_checkpoint(struct capture *capture)
{
	capture->so_far.elapsed_ns = (capture->stop_ns ?: monotonic_ns()) - capture->start_ns;
	capture->so_far.runs = capture->counters.passed;
	capture->so_far.bpf_ns = capture->counters.busy_ns;
	history_add(&capture->history, &capture->so_far);
}

// While the timers run, so that the samples and the kernel's account are of one moment.
static void check_targets(struct capture *capture, const struct sample_counters *counters,
			  bool is_last)
{
	targets_check(capture->parts.targets, counters->passed + counters->left_out, is_last);
}

// Takes every sample up to now out of the kernel.
static int drain(struct capture *capture, struct error *err)
{
	struct sample_counters counters = sampler_counters(capture->parts.sampler);
	uint64_t now_ns = monotonic_ns();

	processes_update(capture->parts.processes);
	if (!capture->stop_ns)
		check_targets(capture, &counters, false);
	int ret = pipeline_drain(&capture->parts, capture->stop_ns ? NO_DEADLINE : now_ns, err);

	for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
		window_add_lost(capture->window, reason,
				counters.lost[reason] - capture->counters.lost[reason],
				counters.lost_ns[reason] - capture->counters.lost_ns[reason]);
	targets_note_program(capture->parts.targets);
	capture->counters = counters;
	return ret;
}

static void follow_host(struct capture *capture, uint64_t now_ns)
{
	uint64_t unreported = sampler_unreported_cgroups(capture->parts.sampler);

	if (unreported != capture->unreported_cgroups ||
	    targets_await_names(capture->parts.targets))
		targets_list_cgroups(capture->parts.targets);
	capture->unreported_cgroups = unreported;
	if (now_ns >= capture->expiry_ns) {
		cgroups_forget_unused(capture->parts.cgroups);
		expire_modules(&(struct module_caches){ capture->parts.files, capture->parts.rules,
							sampler_tables(capture->parts.sampler),
							capture->parts.namer },
			       capture->parts.shares.module_patience_ns);
		capture->expiry_ns = now_ns + EXPIRY_INTERVAL_NS;
	}
	if (now_ns >= capture->follow_cpus_ns) {
		side_band_follow_cpus(capture->parts.side_band);
		processes_update(capture->parts.processes);
		sampler_follow_cpus(capture->parts.sampler);
		capture->follow_cpus_ns = now_ns + FOLLOW_CPUS_INTERVAL_NS;
	}
}

static int drain_and_tidy(struct capture *capture, struct error *err)
{
	processes_find_ended(capture->parts.processes);
	processes_find_unmapped(capture->parts.processes);
	processes_collect(capture->parts.processes);
	uint64_t now_ns = monotonic_ns();
	int ret = drain(capture, err);

	add_checkpoint(capture);
	processes_forget(capture->parts.processes,
			 MIN(now_ns, resolver_oldest_ns(capture->parts.resolver)));
	window_name_runtime_frames(capture->window);
	runtime_set_tidy(capture->parts.runtimes);
	files_close_idle(capture->parts.files, true, before_closing, capture);
	follow_host(capture, now_ns);
	capture->drain_ns = now_ns + sampler_plan(capture->parts.sampler)->drain_interval_ns;
	return ret;
}

static void close_window(struct capture *capture, uint64_t end_ns)
{
	window_close(capture->window, end_ns, targets_main_module(capture->parts.targets));
	VEC_PUSH(&capture->closed, TAKE(capture->window));

	size_t backlog_bytes = 0;

	// The newest may always wait for its names.
	for (size_t i = capture->closed.count - 1; i--;) {
		backlog_bytes += window_memory(capture->closed.items[i]);
		if (backlog_bytes > capture->parts.shares.backlog_bytes)
			window_stop_waiting(capture->closed.items[i]);
	}
}

static void close_last_window(struct capture *capture)
{
	if (!capture->window || resolver_oldest_ns(capture->parts.resolver) != NO_DEADLINE)
		return;
	if (capture->parts.waits)
		waits_flush(capture->parts.waits);
	add_checkpoint(capture);
	close_window(capture, capture->stop_ns);
}

static void serve(struct capture *capture, enum source source)
{
	if (source == SOURCE_RING) {
		pipeline_read_ring(&capture->parts);
	} else if (source == SOURCE_LISTINGS) {
		processes_collect(capture->parts.processes);
	} else if (source == SOURCE_RULES) {
		rule_store_collect(capture->parts.rules);
	} else if (source == SOURCE_RUNTIMES) {
		runtime_set_collect(capture->parts.runtimes);
	} else if (source == SOURCE_NAMES) {
		namer_collect(capture->parts.namer);
		files_close_idle(capture->parts.files, false, before_closing, capture);
	}
}

static void follow_events(struct capture *capture, uint64_t now_ns)
{
	uint64_t period_ns = sampler_plan(capture->parts.sampler)->period_ns;
	size_t count = processes_update(capture->parts.processes);

	if (!count && now_ns >= capture->events_ns) {
		capture->events_ns = NO_DEADLINE;
		watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, EPOLLIN);
		count = processes_update(capture->parts.processes);
	}
	if (!count)
		return;
	if (capture->events_ns == NO_DEADLINE)
		watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, 0);
	capture->events_ns = now_ns + CLAMP(count > MANY_EVENTS ? 0 : period_ns / 2,
					    MIN_EVENT_PAUSE_NS, MAX_EVENT_PAUSE_NS);
}

int capture_service(struct capture *capture, struct error *err)
{
	struct epoll_event ready[SOURCE_COUNT];

	for (int i = epoll_wait(capture->epoll_fd, ready, SOURCE_COUNT, 0); i-- > 0;)
		serve(capture, ready[i].data.u32);
	if (capture->stop_ns) {
		close_last_window(capture);
		return 0;
	}
	uint64_t now_ns = monotonic_ns();

	follow_events(capture, now_ns);
	capture->dither_ns = sampler_dither(capture->parts.sampler, monotonic_ns());
	return now_ns >= capture->drain_ns || capture->parts.saw_overflow
		       ? drain_and_tidy(capture, err)
		       : 0;
}

int capture_cut(struct capture *capture, struct error *err)
{
	if (capture->stop_ns)
		return 0;
	struct window *next = window_create(&capture->window_options);
	uint64_t end_ns = monotonic_ns();
	int ret = drain_and_tidy(capture, err);

	close_window(capture, end_ns);
	capture->window = next;
	return ret;
}

int capture_stop(struct capture *capture, struct error *err)
{
	if (capture->stop_ns)
		return 0;
	processes_update(capture->parts.processes);
	struct sample_counters counters = sampler_counters(capture->parts.sampler);

	check_targets(capture, &counters, true);
	int swept = pipeline_stop(&capture->parts, &capture->stop_ns, err);

	watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, 0);
	int ret = drain(capture, swept ? NULL : err);

	close_last_window(capture);
	return swept ?: ret;
}

void capture_hurry(struct capture *capture)
{
	resolver_abandon(capture->parts.resolver);
	namer_abandon(capture->parts.namer);
	close_last_window(capture);
}

void capture_name_early(struct capture *capture)
{
	if (capture->window)
		window_name_all(capture->window);
}

void capture_force_result(struct capture *capture)
{
	if (capture->closed.count)
		window_stop_waiting(capture->closed.items[0]);
}

struct capture_result *capture_take_result(struct capture *capture)
{
	struct window **oldest = capture->closed.items;
	struct capture_result *result = capture->closed.count ? window_take_result(*oldest) : NULL;

	if (result) {
		window_destroy(*oldest);
		memmove(oldest, oldest + 1, --capture->closed.count * sizeof(struct window *));
	}
	return result;
}

struct capture_progress capture_progress(const struct capture *capture)
{
	struct sample_counters counters = sampler_counters(capture->parts.sampler);
	struct capture_progress progress = { .samples = counters.passed,
					     .files_to_name = namer_pending(capture->parts.namer) };

	for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
		progress.lost += counters.lost[reason];
	return progress;
}

struct capture_costs capture_costs(const struct capture *capture)
{
	struct worker_usage rules = rule_store_usage(capture->parts.rules);
	struct worker_usage names = namer_usage(capture->parts.namer);
	struct worker_usage probes = runtime_set_usage(capture->parts.runtimes);

	return (struct capture_costs){
		.plan = *sampler_plan(capture->parts.sampler),
		.whole = capture->history.last,
		.second_half = history_second_half(&capture->history),
		.left_out = capture->counters.left_out,
		.check = targets_cpu_check(capture->parts.targets),
		.event_losses = side_band_losses(capture->parts.side_band),
		.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + rules.cpu_ns + names.cpu_ns +
			  probes.cpu_ns,
		.peak_rss_bytes = small_file_peak_rss_bytes(getpid()) + rules.peak_rss_bytes +
				  names.peak_rss_bytes + probes.peak_rss_bytes,
		.rss_bytes = small_file_rss_bytes(getpid()) + rules.rss_bytes + names.rss_bytes,
	};
}
