#include "capture/capture.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/small_file.h"
#include "capture/budget.h"
#include "capture/expiry.h"
#include "capture/resolver.h"
#include "capture/sweep.h"
#include "capture/waits.h"
#include "capture/window.h"

// An exec brings a burst of events, which one wake-up can serve. Few samples fall within half a
// period, and the smallest ring outlasts the longest pause.
#define MIN_EVENT_PAUSE_NS (2 * NS_PER_MS)
#define MAX_EVENT_PAUSE_NS (20 * NS_PER_MS)
#define FOLLOW_CPUS_INTERVAL_NS (900 * NS_PER_MS)
#define FORGET_CGROUPS_INTERVAL_NS (60 * NS_PER_SEC)
// Between looks at the other descriptors.
#define SAMPLES_PER_TURN 64

enum source {
	SOURCE_RING,
	SOURCE_EVENTS,
	SOURCE_RULES,
	SOURCE_NAMES,
	SOURCE_RUNTIMES,
	SOURCE_COUNT
};

struct capture {
	struct cgroups *cgroups;
	struct targets *targets;
	struct sampler *sampler;
	struct files *files;
	struct processes *processes;
	struct rule_store *rules;
	struct resolver *resolver;
	struct waits *waits; // null unless it is of time off the CPU
	struct namer *namer;
	struct runtime_set *runtimes;
	struct memory_shares shares;
	int epoll_fd;

	struct window_options window_options;
	struct window *window; // null once the last has been closed
	VEC(struct window *) closed;
	struct sample_counters counters; // at the last drain
	struct checkpoint so_far;
	struct history history;
	bool saw_overflow;
	uint64_t last_ring_ns;
	uint64_t unreported_cgroups;

	uint64_t start_ns;
	uint64_t stop_ns; // 0 while sampling
	// When each is next due.
	uint64_t drain_ns;
	uint64_t dither_ns;
	uint64_t events_ns;
	uint64_t follow_cpus_ns;
	uint64_t forget_cgroups_ns;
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

static void take_stack_of_wait(void *context, const struct stack_sample *sample)
{
	struct capture *capture = context;

	waits_add_stack(capture->waits, sample);
}

static void take_wait(void *context, const struct wait_record *record)
{
	struct capture *capture = context;

	capture->last_ring_ns = record->header.time_ns;
	waits_add(capture->waits, record);
}

static void take_raw(void *context, const struct raw_sample *sample)
{
	const struct sample_owner *owner = &sample->key.owner;
	struct capture *capture = context;

	if (sample->record) {
		capture->saw_overflow |= sample->key.flags & SAMPLE_OVERFLOWED;
		capture->last_ring_ns = sample->value.last_ns;
		// Its container may be gone by the time that the sample has its rules.
		cgroups_identify_task(capture->cgroups, owner->cgroup_v2_id, owner->cgroup_v1_id,
				      owner->pid);
	}
	resolver_take(capture->resolver, sample);
}

static void take_cgroup(void *context, const struct cgroup_record *record)
{
	struct capture *capture = context;

	capture->last_ring_ns = record->header.time_ns;
	cgroups_note_created(capture->cgroups, (uint32_t)record->hierarchy_id, record->id,
			     record->path);
	targets_consider_cgroup(capture->targets, (uint32_t)record->hierarchy_id, record->id);
}

static void take_python_piece(void *context, const struct python_piece_record *record)
{
	struct capture *capture = context;

	capture->last_ring_ns = record->header.time_ns;
	runtime_set_take_python_piece(capture->runtimes, record);
}

static struct sample_sink sink_of(struct capture *capture)
{
	return (struct sample_sink){ take_raw, capture, take_cgroup, take_python_piece, take_wait };
}

static void drop_table(void *context, uint32_t pid)
{
	struct capture *capture = context;

	tables_remove_process(sampler_tables(capture->sampler), pid);
}

static void watch(struct capture *capture, int operation, enum source source, uint32_t events)
{
	const int fds[] = {
		[SOURCE_RING] = sampler_ring_fd(capture->sampler),
		[SOURCE_EVENTS] = processes_fd(capture->processes),
		[SOURCE_RULES] = rule_store_fd(capture->rules),
		[SOURCE_NAMES] = namer_fd(capture->namer),
		[SOURCE_RUNTIMES] = runtime_set_fd(capture->runtimes),
	};

	epoll_ctl(capture->epoll_fd, operation, fds[source],
		  &(struct epoll_event){ events, { .u32 = source } });
}

static int create_parts(struct capture *capture, const struct capture_options *options,
			struct error *err)
{
	struct sampler_options sampling = options->sampler;

	capture->shares = budget_divide(options->memory_budget_bytes);
	capture->cgroups = cgroups_create(options->host_root);
	int ret = targets_create(&options->targets, capture->cgroups, &sampling, &capture->targets,
				 err);

	if (ret)
		return ret;
	capture->files = files_create(MAX_MODULE_ID);
	sampling.sizes.budget_bytes = capture->shares.map_bytes;
	sampling.has_cgroup_v1 = cgroups_labelling_v1(capture->cgroups) != NULL;
	const struct processes_options following = {
		.files = capture->files,
		.ring_bytes = options->event_ring_bytes,
		.max_bytes = capture->shares.process_bytes,
		.follow_all = !targets_are_processes(capture->targets),
		.changed = drop_table,
		.context = capture,
	};
	const struct rule_store_options unwinding = { options->debug_dirs, options->debug_dir_count,
						      capture->shares.rule_cache_bytes,
						      capture->shares.rule_worker_bytes };
	const struct namer_options naming = {
		.symbolizer.debug_dirs = options->debug_dirs,
		.symbolizer.debug_dir_count = options->debug_dir_count,
		.symbolizer.cache_bytes = capture->shares.name_cache_bytes,
		.symbolizer.worker_bytes = capture->shares.name_worker_bytes,
		.symbolizer.files_only = sampling.user_only,
		.files = capture->files,
		.build_ids_only = options->no_symbolize,
	};

	ret = sampler_create(&sampling, &capture->sampler, err);

	if (ret || (ret = processes_create(&following, &capture->processes, err)) ||
	    (ret = rule_store_create(&unwinding, &capture->rules, err)) ||
	    (ret = namer_create(&naming, &capture->namer, err)))
		return ret;
	const struct runtime_options interpreting = {
		.processes = capture->processes,
		.interpreters = sampler_interpreters(capture->sampler),
		.max_bytes = capture->shares.runtime_bytes,
		.keeps_native = options->keeps_native,
	};

	ret = runtime_set_create(&interpreting, &capture->runtimes, err);
	if (ret)
		return ret;
	if (sampling.off_cpu)
		capture->waits = waits_create((struct stack_sink){ take_stack, capture },
					      sampling.user_only);
	capture->resolver = resolver_create(&(struct resolver_parts){
		.sampler = capture->sampler,
		.processes = capture->processes,
		.files = capture->files,
		.rules = capture->rules,
		.runtimes = capture->runtimes,
		.sink = { sampling.off_cpu ? take_stack_of_wait : take_stack, capture },
		.max_waiting_bytes = capture->shares.waiting_bytes,
	});
	return 0;
}

static void serve_ready(void *context);

static int sweep(struct capture *capture, int (*run)(const struct sweep_parts *, struct error *),
		 struct error *err)
{
	return run(&(struct sweep_parts){ capture->sampler, capture->runtimes, sink_of(capture),
					  serve_ready },
		   err);
}

int capture_start(const struct capture_options *options, struct capture **out, struct error *err)
{
	AUTO_DESTROY(capture) struct capture *capture = NEW(struct capture);

	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	int ret = create_parts(capture, options, err);

	if (ret ||
	    (ret = targets_attach(capture->targets, capture->sampler, capture->processes, err)))
		return ret;
	const struct sampler_plan *plan = sampler_plan(capture->sampler);

	for (enum source source = 0; source < SOURCE_COUNT; source++)
		watch(capture, EPOLL_CTL_ADD, source, EPOLLIN);
	capture->window_options = (struct window_options){
		.files = capture->files,
		.namer = capture->namer,
		.runtimes = capture->runtimes,
		.cgroups = capture->cgroups,
		.period_ns = plan->period_ns,
		.kernel_depth = plan->off_cpu ? MAX_KERNEL_FRAMES : plan->trace_depth,
		.off_cpu = plan->off_cpu,
		.max_bytes = capture->shares.window_bytes,
		.keep_threads = options->sampler.keep_threads,
	};
	capture->window = window_create(&capture->window_options);
	capture->start_ns = monotonic_ns();
	capture->drain_ns = capture->start_ns + plan->drain_interval_ns;
	capture->events_ns = NO_DEADLINE;
	ret = sampler_start(capture->sampler, err);
	if (!ret && capture->waits) {
		sleepers_start(sampler_sleepers(capture->sampler), capture->start_ns);
		ret = sweep(capture, sweep_at_start, err);
	}
	if (!ret)
		*out = TAKE(capture);
	return ret;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->resolver)
		resolver_abandon(capture->resolver);
	rule_store_destroy(capture->rules);
	resolver_destroy(capture->resolver);
	waits_destroy(capture->waits);
	namer_destroy(capture->namer);
	window_destroy(capture->window);
	VEC_FOREACH(window, &capture->closed)
		window_destroy(*window);
	VEC_FREE(&capture->closed);
	runtime_set_destroy(capture->runtimes);
	targets_destroy(capture->targets);
	processes_destroy(capture->processes);
	files_destroy(capture->files);
	sampler_destroy(capture->sampler);
	cgroups_destroy(capture->cgroups);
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

static size_t read_ring(struct capture *capture)
{
	return sampler_read_ring(capture->sampler, SAMPLES_PER_TURN, sink_of(capture));
}

static void before_closing(void *context, struct mapped_file *file, bool is_last)
{
	struct capture *capture = context;

	rule_store_close_file(capture->rules, file->module_id);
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

// Takes every sample up to now out of the kernel.
static int drain(struct capture *capture, struct error *err)
{
	struct sample_counters counters = sampler_counters(capture->sampler);
	uint64_t now_ns = monotonic_ns();

	processes_update(capture->processes);
	targets_check(capture->targets, counters.passed + counters.left_out, capture->stop_ns);
	int ret = sampler_drain(capture->sampler, sink_of(capture), err);

	// Samples enter the ring nearly in order, so a whole turn of later ones ends the older.
	for (bool is_past = false; read_ring(capture) && !is_past;)
		is_past = !capture->stop_ns && capture->last_ring_ns > now_ns;
	for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
		window_add_lost(capture->window, reason,
				counters.lost[reason] - capture->counters.lost[reason],
				counters.lost_ns[reason] - capture->counters.lost_ns[reason]);
	targets_note_program(capture->targets);
	capture->counters = counters;
	capture->saw_overflow = false;
	return ret;
}

static void follow_host(struct capture *capture, uint64_t now_ns)
{
	uint64_t unreported = sampler_unreported_cgroups(capture->sampler);

	if (unreported != capture->unreported_cgroups || targets_await_names(capture->targets))
		targets_list_cgroups(capture->targets);
	capture->unreported_cgroups = unreported;
	if (now_ns >= capture->forget_cgroups_ns) {
		cgroups_forget_unused(capture->cgroups);
		expire_modules(&(struct module_caches){ capture->files, capture->rules,
							sampler_tables(capture->sampler),
							capture->namer },
			       capture->shares.module_patience_ns);
		capture->forget_cgroups_ns = now_ns + FORGET_CGROUPS_INTERVAL_NS;
	}
	if (now_ns >= capture->follow_cpus_ns) {
		processes_follow_cpus(capture->processes);
		sampler_follow_cpus(capture->sampler);
		capture->follow_cpus_ns = now_ns + FOLLOW_CPUS_INTERVAL_NS;
	}
}

static int drain_and_tidy(struct capture *capture, struct error *err)
{
	processes_find_ended(capture->processes);
	processes_find_unmapped(capture->processes);
	uint64_t now_ns = monotonic_ns();
	int ret = drain(capture, err);

	add_checkpoint(capture);
	processes_forget(capture->processes, MIN(now_ns, resolver_oldest_ns(capture->resolver)));
	runtime_set_tidy(capture->runtimes);
	files_close_idle(capture->files, true, before_closing, capture);
	follow_host(capture, now_ns);
	capture->drain_ns = now_ns + sampler_plan(capture->sampler)->drain_interval_ns;
	return ret;
}

static void close_window(struct capture *capture, uint64_t end_ns)
{
	window_close(capture->window, end_ns, targets_main_module(capture->targets));
	VEC_PUSH(&capture->closed, TAKE(capture->window));

	size_t backlog_bytes = 0;

	// The newest may always wait for its names.
	for (size_t i = capture->closed.count - 1; i--;) {
		backlog_bytes += window_memory(capture->closed.items[i]);
		if (backlog_bytes > capture->shares.backlog_bytes)
			window_stop_waiting(capture->closed.items[i]);
	}
}

static void close_last_window(struct capture *capture)
{
	if (!capture->window || resolver_oldest_ns(capture->resolver) != NO_DEADLINE)
		return;
	if (capture->waits)
		waits_flush(capture->waits);
	add_checkpoint(capture);
	close_window(capture, capture->stop_ns);
}

static void serve(struct capture *capture, enum source source)
{
	if (source == SOURCE_RING) {
		read_ring(capture);
	} else if (source == SOURCE_RULES) {
		rule_store_collect(capture->rules);
	} else if (source == SOURCE_RUNTIMES) {
		runtime_set_collect(capture->runtimes);
	} else if (source == SOURCE_NAMES) {
		namer_collect(capture->namer);
		files_close_idle(capture->files, false, before_closing, capture);
	}
}

static void follow_events(struct capture *capture, uint64_t now_ns)
{
	uint64_t period_ns = sampler_plan(capture->sampler)->period_ns;
	bool has_news = processes_update(capture->processes);

	if (!has_news && now_ns >= capture->events_ns) {
		capture->events_ns = NO_DEADLINE;
		watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, EPOLLIN);
		has_news = processes_update(capture->processes);
	}
	if (has_news && capture->events_ns == NO_DEADLINE)
		watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, 0);
	if (has_news)
		capture->events_ns =
			now_ns + CLAMP(period_ns / 2, MIN_EVENT_PAUSE_NS, MAX_EVENT_PAUSE_NS);
}

static void serve_ready(void *context)
{
	struct capture *capture = context;
	struct epoll_event ready[SOURCE_COUNT];

	for (int i = epoll_wait(capture->epoll_fd, ready, SOURCE_COUNT, 0); i-- > 0;)
		serve(capture, ready[i].data.u32);
}

int capture_service(struct capture *capture, struct error *err)
{
	serve_ready(capture);
	if (capture->stop_ns) {
		close_last_window(capture);
		return 0;
	}
	uint64_t now_ns = monotonic_ns();

	follow_events(capture, now_ns);
	capture->dither_ns = sampler_dither(capture->sampler, monotonic_ns());
	return now_ns >= capture->drain_ns || capture->saw_overflow ? drain_and_tidy(capture, err)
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

static int end_waits(struct capture *capture, uint64_t end_ns, struct error *err)
{
	sleepers_stop(sampler_sleepers(capture->sampler), end_ns);
	waits_expect_repeats(capture->waits);
	while (read_ring(capture))
		continue;
	return sweep(capture, sweep_at_end, err);
}

int capture_stop(struct capture *capture, struct error *err)
{
	if (capture->stop_ns)
		return 0;
	uint64_t waits_end_ns = monotonic_ns();
	int swept = capture->waits ? end_waits(capture, waits_end_ns, err) : 0;

	sampler_stop(capture->sampler);
	capture->stop_ns = capture->waits ? waits_end_ns : monotonic_ns();
	watch(capture, EPOLL_CTL_MOD, SOURCE_EVENTS, 0);
	int ret = drain(capture, swept ? NULL : err);

	close_last_window(capture);
	return swept ?: ret;
}

void capture_hurry(struct capture *capture)
{
	resolver_abandon(capture->resolver);
	namer_abandon(capture->namer);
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
	struct sample_counters counters = sampler_counters(capture->sampler);
	struct capture_progress progress = { .samples = counters.passed,
					     .files_to_name = namer_pending(capture->namer) };

	for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
		progress.lost += counters.lost[reason];
	return progress;
}

struct capture_costs capture_costs(const struct capture *capture)
{
	struct worker_usage rules = rule_store_usage(capture->rules);
	struct worker_usage names = namer_usage(capture->namer);
	struct worker_usage probes = runtime_set_usage(capture->runtimes);

	return (struct capture_costs){
		.plan = *sampler_plan(capture->sampler),
		.whole = capture->history.last,
		.second_half = history_second_half(&capture->history),
		.left_out = capture->counters.left_out,
		.check = targets_cpu_check(capture->targets),
		.event_losses = processes_losses(capture->processes),
		.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + rules.cpu_ns + names.cpu_ns +
			  probes.cpu_ns,
		.peak_rss_bytes = small_file_peak_rss_bytes(getpid()) + rules.peak_rss_bytes +
				  names.peak_rss_bytes + probes.peak_rss_bytes,
		.rss_bytes = small_file_rss_bytes(getpid()) + rules.rss_bytes + names.rss_bytes,
	};
}
