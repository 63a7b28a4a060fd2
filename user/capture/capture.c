// A sample goes from the sampler to receive_sample(), through the resolver to take_final(), perhaps
// through its source, and to add_to_window(), which puts it into the open window.
#include "capture/capture.h"

#include <sys/epoll.h>

#include "base/numbers.h"
#include "capture/budget.h"
#include "capture/expiry.h"
#include "capture/resolver.h"
#include "capture/sources.h"
#include "labels/labels.h"
#include "os/small_file.h"
#include "source/thinning.h"

// An exec brings a burst of events, which one wake-up can serve. Few samples fall within half a
// period, and the smallest ring outlasts the longest pause.
#define MIN_EVENT_PAUSE_NS (2 * NS_PER_MS)
#define MAX_EVENT_PAUSE_NS (20 * NS_PER_MS)
// After this many at once the pause is the shortest, since a ring may be about to fill.
#define MANY_EVENTS 256
#define FOLLOW_CPUS_INTERVAL_NS (900 * NS_PER_MS)
// Most processes end sooner, and the look at the others can wait for a drain.
#define LABELS_PATIENCE_NS NS_PER_SEC
#define MAX_HELD_BYTES (64 * MIB)
#define EXPIRY_INTERVAL_NS (60 * NS_PER_SEC)

// What the loop waits for.
enum input {
	INPUT_RING,
	INPUT_EVENTS,
	INPUT_LISTINGS,
	INPUT_RULES,
	INPUT_NAMES,
	INPUT_RUNTIMES,
	INPUT_COUNT
};

struct capture {
	struct capture_options options;
	struct memory_shares shares;
	struct cgroups *cgroups;
	struct targets *targets;
	struct files *files;
	struct sampler *sampler;
	struct sources sources;
	struct side_band *side_band;
	struct processes *processes;
	struct rule_store *rules;
	struct namer *namer;
	struct runtimes runtimes;
	struct labels *labels;
	struct code_finder *finder;
	struct resolver *resolver;
	struct windows windows;
	int epoll_fd;

	struct checkpoint so_far;
	struct history history;
	uint64_t unreported_cgroups;
	uint64_t start_ns;
	uint64_t drained_ns;
	uint64_t stop_ns; // 0 while sampling
	// When each is next due.
	uint64_t drain_ns;
	uint64_t sources_ns;
	uint64_t events_ns;
	uint64_t follow_cpus_ns;
	uint64_t expiry_ns;
};

static void receive_sample(void *context, const struct sample *sample)
{
	const struct sample_owner *owner = &sample->owner;
	struct capture *capture = context;
	const struct source *source = &capture->sources.each.items[sample->source];

	if (source->ops->take_arrival)
		source->ops->take_arrival(source->self, sample);
	// A map is full, so the next drain is due at once.
	if (sample->flags & SAMPLE_OVERFLOWED)
		capture->drain_ns = 0;
	// Its container may be gone by the time that the sample has its rules.
	if (sample->record)
		cgroups_identify_task(capture->cgroups, owner->cgroup_v2_id, owner->cgroup_v1_id,
				      owner->pid);
	struct sample labelled = *sample;

	labels_take_arrival(capture->labels, &labelled);
	resolver_take(capture->resolver, &labelled);
}

// Gives the sample with all of its labels.
static struct sample finish_sample(struct capture *capture, const struct sample *sample,
				   struct sample_label room[MAX_SAMPLE_LABELS])
{
	if (sample->end != END_NO_USER_STACK) {
		capture->so_far.user_samples += sample->count;
		if (sample->walker == WALKER_KERNEL)
			capture->so_far.user_walked_in_kernel += sample->count;
	}
	return labels_add(capture->labels, sample, room);
}

static void add_to_window(void *capture, const struct sample *sample)
{
	struct sample_label room[MAX_SAMPLE_LABELS];
	struct sample whole = finish_sample(capture, sample, room);

	windows_add(&((struct capture *)capture)->windows, &whole);
}

static struct held_sample hold(void *capture, const struct sample *sample)
{
	struct sample_label room[MAX_SAMPLE_LABELS];
	struct sample whole = finish_sample(capture, sample, room);

	return windows_hold(&((struct capture *)capture)->windows, &whole);
}

static void add_held(void *capture, const struct held_sample *held, bool is_in_use,
		     struct sample_value value)
{
	windows_add_held(&((struct capture *)capture)->windows, held, is_in_use, value);
}

static void take_final(void *context, const struct sample *sample)
{
	const struct source *source =
		&((struct capture *)context)->sources.each.items[sample->source];

	labels_take_final(((struct capture *)context)->labels, sample);
	if (source->ops->take_stack)
		source->ops->take_stack(source->self, sample);
	else
		add_to_window(context, sample);
}

static void dispatch_record(void *context, const struct record_header *header)
{
	struct capture *capture = context;
	const struct source *source = &capture->sources.each.items[header->source];
	const struct cgroup_record *cgroup = (const void *)header;

	if (header->type == RECORD_CGROUP) {
		cgroups_note_created(capture->cgroups, (uint32_t)cgroup->hierarchy_id, cgroup->id,
				     cgroup->path);
		targets_consider_cgroup(capture->targets, (uint32_t)cgroup->hierarchy_id,
					cgroup->id);
	} else if (header->type == RECORD_OF_SOURCE) {
		source->ops->take_record(source->self, header);
	} else {
		runtimes_take_record(&capture->runtimes, header);
	}
}

static bool serve_for_source(void *context)
{
	struct capture *capture = context;

	rule_store_collect(capture->rules);
	processes_collect(capture->processes);
	job_thread_collect(capture->runtimes.host.thread);
	return sampler_read_ring(capture->sampler);
}

static void drop_table(void *capture, uint32_t pid)
{
	tables_remove_process(sampler_tables(((struct capture *)capture)->sampler), pid);
}

static void apply_event(void *processes, const struct process_event *event)
{
	processes_apply(processes, event);
}

static size_t read_events(void *context, uint64_t until_ns)
{
	struct capture *capture = context;

	return side_band_read(capture->side_band, until_ns, apply_event, capture->processes);
}

static void take_listing(void *context, struct process *process)
{
	struct capture *capture = context;

	if (capture->resolver)
		resolver_take_listing(capture->resolver, process);
}

static void take_answer(void *context, uint64_t request, const struct runtime_walk *steps)
{
	struct capture *capture = context;

	if (capture->resolver)
		resolver_take_answer(capture->resolver, request, steps);
}

// Loads the BPF programs.
static int create_kernel_parts(struct capture *capture, struct error *err)
{
	const struct capture_options *options = &capture->options;
	const struct event_list *events = &options->events;
	struct sampler_options sampling = options->sampler;

	capture->cgroups = cgroups_create(options->host_root);
	sampling.sizes.budget_bytes = capture->shares.map_bytes;
	sampling.has_cgroup_v1 = cgroups_labelling_v1(capture->cgroups) != NULL;
	sampling.source_count = events->sources.count;
	if (event_list_find_timed(events, false))
		sampling.event_hz = options->event_options.period ? ASKED_EVENT_HZ : USUAL_EVENT_HZ;
	int ret = targets_create(&options->targets, capture->cgroups,
				 events->sources.items[0].ops->samples_cpu_time, &sampling,
				 &capture->targets, err);

	const struct sample_sink sink = { .take = receive_sample,
					  .take_record = dispatch_record,
					  .context = capture };

	if (ret || (ret = sampler_create(&sampling, sink, &capture->sampler, err)))
		return ret;
	struct source_host *host = &capture->sources.host;

	*host = (struct source_host){
		.sampler = capture->sampler,
		.runtimes = &capture->runtimes,
		.options = options->event_options,
		.samples_cpu_alone = event_list_is_cpu_alone(events),
		.is_continuous = options->is_continuous,
		.max_held_bytes = MIN(capture->shares.window_bytes, MAX_HELD_BYTES),
		.resolve = receive_sample,
		.count = add_to_window,
		.hold = hold,
		.count_held = add_held,
		.serve = serve_for_source,
		.context = capture,
	};
	ret = sources_create(&capture->sources, events, err);
	return ret
		       ?: side_band_create(options->event_ring_bytes, options->is_continuous,
					   &capture->side_band, err);
}

static int create_user_parts(struct capture *capture, struct error *err)
{
	const struct capture_options *options = &capture->options;
	const struct sampler_options *plan = sampler_plan(capture->sampler);
	const struct memory_shares *shares = &capture->shares;

	capture->files = files_create(MAX_MODULE_ID);
	const struct processes_options following = {
		.files = capture->files,
		.max_bytes = shares->process_bytes,
		.follow_all = !targets_are_processes(capture->targets),
		.changed = drop_table,
		.read_events = read_events,
		.listed = take_listing,
		.context = capture,
	};
	const struct rule_store_options unwinding = { options->debug_dirs, options->debug_dir_count,
						      shares->rule_cache_bytes,
						      shares->rule_worker_bytes };
	const struct namer_options naming = {
		.symbolizer.debug_dirs = options->debug_dirs,
		.symbolizer.debug_dir_count = options->debug_dir_count,
		.symbolizer.cache_bytes = shares->name_cache_bytes,
		.symbolizer.worker_bytes = shares->name_worker_bytes,
		.symbolizer.files_only = plan->user_only,
		.files = capture->files,
		.build_ids_only = options->no_symbolize,
	};
	int ret = processes_create(&following, &capture->processes, err);

	if (ret || (ret = rule_store_create(&unwinding, &capture->rules, err)) ||
	    (ret = namer_create(&naming, &capture->namer, err)))
		return ret;
	capture->runtimes.host = (struct runtime_host){
		.processes = capture->processes,
		.families.sampler = plan->unwind_mode == UNWIND_FP ? NULL : capture->sampler,
		.max_bytes = shares->runtime_bytes,
		.keeps_native = options->keeps_native,
		.answered = take_answer,
		.context = capture,
	};
	capture->labels = labels_create(&capture->runtimes.host, capture->sampler,
					options->is_continuous ? LABELS_PATIENCE_NS : 0);
	capture->finder = code_finder_create(&capture->runtimes.host);
	capture->resolver = resolver_create(&(struct resolver_parts){
		.plan = plan,
		.tables = sampler_tables(capture->sampler),
		.processes = capture->processes,
		.files = capture->files,
		.rules = capture->rules,
		.runtimes = &capture->runtimes,
		.finder = capture->finder,
		.max_waiting_bytes = shares->waiting_bytes,
		.take_final = take_final,
		.context = capture,
	});
	capture->windows.options = (struct windows_options){
		.dictionary = { capture->files, capture->namer, &capture->runtimes,
				capture->cgroups, plan->keep_threads },
		.events = &options->events,
		.period_ns = plan->period_ns,
		.kernel_depth = plan->trace_depth,
		.window_bytes = shares->window_bytes,
		.max_spans = plan->no_timeline ? 0 : shares->max_spans,
		.dictionary_bytes = shares->dictionary_bytes,
		.backlog_bytes = shares->backlog_bytes,
	};
	return runtimes_start(&capture->runtimes, err);
}

static int watch(struct capture *capture, int operation, enum input input, uint32_t events)
{
	const int fds[] = {
		[INPUT_RING] = sampler_ring_fd(capture->sampler),
		[INPUT_EVENTS] = side_band_fd(capture->side_band),
		[INPUT_LISTINGS] = processes_fd(capture->processes),
		[INPUT_RULES] = rule_store_fd(capture->rules),
		[INPUT_NAMES] = namer_fd(capture->namer),
		[INPUT_RUNTIMES] = job_thread_fd(capture->runtimes.host.thread),
	};

	return epoll_ctl(capture->epoll_fd, operation, fds[input],
			 &(struct epoll_event){ events, { .u32 = input } });
}

int capture_start(const struct capture_options *options, struct capture **out, struct error *err)
{
	AUTO_DESTROY(capture) struct capture *capture = NEW(struct capture);

	capture->options = *options;
	capture->shares = budget_divide(options->memory_budget_bytes);
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	int ret = create_kernel_parts(capture, err);

	if (ret || (ret = create_user_parts(capture, err)) ||
	    (ret = targets_attach(capture->targets, capture->sampler, capture->processes, err)))
		return ret;
	for (enum input input = 0; input < INPUT_COUNT; input++) {
		if (watch(capture, EPOLL_CTL_ADD, input, EPOLLIN))
			return error_set(err, -errno, "add to an epoll descriptor");
	}
	capture->start_ns = capture->drained_ns = monotonic_ns();
	capture->drain_ns = capture->start_ns + sampler_plan(capture->sampler)->drain_interval_ns;
	capture->events_ns = NO_DEADLINE;
	windows_open(&capture->windows, capture->start_ns);
	struct event_options *of_events = &capture->sources.host.options;

	of_events->pids = targets_processes(capture->targets, &of_events->pid_count);
	ret = sources_start(&capture->sources, capture->start_ns, err);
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
	resolver_destroy(TAKE(capture->resolver));
	windows_free(&capture->windows);
	namer_destroy(capture->namer);
	runtimes_free(&capture->runtimes);
	labels_destroy(capture->labels);
	code_finder_destroy(capture->finder);
	targets_destroy(capture->targets);
	processes_destroy(capture->processes);
	side_band_destroy(capture->side_band);
	files_destroy(capture->files);
	if (capture->sampler)
		sampler_unload_late(capture->sampler);
	sources_free(&capture->sources);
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
	return MIN(MIN(capture->drain_ns, capture->sources_ns), capture->events_ns);
}

static void before_closing(void *context, struct mapped_file *file, bool is_last)
{
	struct capture *capture = context;

	rule_store_close_file(capture->rules, file->module_id);
	if (capture->windows.open && is_last)
		locations_name_module(capture->windows.open->dictionary->locations,
				      file->module_id);
}

static void add_checkpoint(struct capture *capture)
{
	capture->so_far.elapsed_ns = (capture->stop_ns ?: monotonic_ns()) - capture->start_ns;
	history_add(&capture->history, &capture->so_far);
}

// This is done while the timers run, so that the samples and the kernel's account are of one
// moment.
static void check_targets(struct capture *capture, bool is_last)
{
	processes_update(capture->processes);
	struct sample_counters counters = sampler_counters(capture->sampler, 0);

	targets_check(capture->targets, counters.passed + counters.left_out, is_last);
}

// Takes every sample up to that time out of the kernel, and counts those that the kernel has lost.
static int drain(struct capture *capture, uint64_t until_ns, struct error *err)
{
	sources_read_counters(&capture->sources, &capture->windows, capture->drained_ns,
			      &capture->so_far);
	capture->drained_ns = monotonic_ns();
	int ret = sampler_drain(capture->sampler, until_ns, err);

	targets_note_program(capture->targets);
	return ret;
}

static void follow_host(struct capture *capture, uint64_t now_ns)
{
	uint64_t unreported = __atomic_load_n(
		&sampler_shared_state(capture->sampler)->cgroups_unreported, __ATOMIC_RELAXED);

	if (unreported != capture->unreported_cgroups || targets_await_names(capture->targets))
		targets_list_cgroups(capture->targets);
	capture->unreported_cgroups = unreported;
	if (now_ns >= capture->expiry_ns) {
		cgroups_forget_unused(capture->cgroups);
		expire_modules(&(struct module_caches){ capture->files, capture->rules,
							sampler_tables(capture->sampler),
							capture->namer },
			       capture->shares.module_patience_ns);
		capture->expiry_ns = now_ns + EXPIRY_INTERVAL_NS;
	}
	if (now_ns < capture->follow_cpus_ns)
		return;
	side_band_follow_cpus(capture->side_band);
	processes_update(capture->processes);
	sources_follow_cpus(&capture->sources);
	capture->follow_cpus_ns = now_ns + FOLLOW_CPUS_INTERVAL_NS;
}

static int drain_and_tidy(struct capture *capture, struct error *err)
{
	processes_find_ended(capture->processes);
	processes_find_unmapped(capture->processes);
	processes_collect(capture->processes);
	uint64_t now_ns = monotonic_ns();

	check_targets(capture, false);
	int ret = drain(capture, now_ns, err);

	add_checkpoint(capture);
	processes_forget(capture->processes, MIN(now_ns, resolver_oldest_ns(capture->resolver)));
	locations_name_runtime_frames(capture->windows.open->dictionary->locations);
	labels_tidy(capture->labels, MIN(now_ns, resolver_oldest_ns(capture->resolver)));
	runtimes_tidy(&capture->runtimes);
	files_close_idle(capture->files, true, before_closing, capture);
	follow_host(capture, now_ns);
	capture->drain_ns = now_ns + sampler_plan(capture->sampler)->drain_interval_ns;
	return ret;
}

// Does nothing while a sample still waits in the resolver.
static void close_last_window(struct capture *capture)
{
	if (!capture->windows.open || resolver_oldest_ns(capture->resolver) != NO_DEADLINE)
		return;
	sources_flush(&capture->sources, true);
	add_checkpoint(capture);
	windows_close(&capture->windows, capture->stop_ns, targets_main_module(capture->targets),
		      true);
}

static void serve(struct capture *capture, enum input input)
{
	if (input == INPUT_RING) {
		sampler_read_ring(capture->sampler);
	} else if (input == INPUT_LISTINGS) {
		processes_collect(capture->processes);
	} else if (input == INPUT_RULES) {
		rule_store_collect(capture->rules);
	} else if (input == INPUT_RUNTIMES) {
		job_thread_collect(capture->runtimes.host.thread);
	} else if (input == INPUT_NAMES) {
		namer_collect(capture->namer);
		files_close_idle(capture->files, false, before_closing, capture);
	}
}

// While events of processes keep coming, they are read at intervals and wake nothing.
static void follow_events(struct capture *capture, uint64_t now_ns)
{
	uint64_t period_ns = sampler_plan(capture->sampler)->period_ns;
	size_t count = processes_update(capture->processes);

	if (capture->options.is_continuous)
		return;
	if (!count && now_ns >= capture->events_ns) {
		capture->events_ns = NO_DEADLINE;
		watch(capture, EPOLL_CTL_MOD, INPUT_EVENTS, EPOLLIN);
		count = processes_update(capture->processes);
	}
	if (!count)
		return;
	if (capture->events_ns == NO_DEADLINE)
		watch(capture, EPOLL_CTL_MOD, INPUT_EVENTS, 0);
	capture->events_ns = now_ns + CLAMP(count > MANY_EVENTS ? 0 : period_ns / 2,
					    MIN_EVENT_PAUSE_NS, MAX_EVENT_PAUSE_NS);
}

int capture_service(struct capture *capture, struct error *err)
{
	struct epoll_event ready[INPUT_COUNT];

	for (int i = epoll_wait(capture->epoll_fd, ready, INPUT_COUNT, 0); i-- > 0;)
		serve(capture, ready[i].data.u32);
	if (capture->stop_ns) {
		close_last_window(capture);
		return 0;
	}
	uint64_t now_ns = monotonic_ns();

	follow_events(capture, now_ns);
	uint64_t labels_ns = labels_service(capture->labels, now_ns);

	capture->sources_ns = sources_service(&capture->sources);
	capture->sources_ns = MIN(capture->sources_ns, labels_ns);
	return now_ns >= capture->drain_ns ? drain_and_tidy(capture, err) : 0;
}

int capture_cut(struct capture *capture, struct error *err)
{
	if (capture->stop_ns)
		return 0;
	uint64_t end_ns = monotonic_ns();

	sources_cut(&capture->sources, end_ns);
	int ret = drain_and_tidy(capture, err);

	sources_flush(&capture->sources, false);
	windows_close(&capture->windows, end_ns, targets_main_module(capture->targets), false);
	return ret;
}

int capture_stop(struct capture *capture, struct error *err)
{
	if (capture->stop_ns)
		return 0;
	check_targets(capture, true);
	capture->runtimes.host.is_finishing = true;
	processes_hurry(capture->processes);
	int ret = sources_stop(&capture->sources, &capture->stop_ns, err);

	sampler_detach(capture->sampler);
	watch(capture, EPOLL_CTL_MOD, INPUT_EVENTS, 0);
	processes_update(capture->processes);
	int drained = drain(capture, NO_DEADLINE, ret ? NULL : err);

	close_last_window(capture);
	return ret ?: drained;
}

void capture_hurry(struct capture *capture)
{
	resolver_abandon(capture->resolver);
	namer_abandon(capture->namer);
	close_last_window(capture);
}

void capture_name_early(struct capture *capture)
{
	if (capture->windows.open)
		locations_name_all(capture->windows.open->dictionary->locations);
}

void capture_force_result(struct capture *capture)
{
	if (capture->windows.closed.count)
		capture->windows.closed.items[0]->stops_waiting = true;
}

struct capture_result *capture_take_result(struct capture *capture)
{
	struct capture_result *result = windows_take_result(&capture->windows);

	if (result)
		labels_add_services(capture->labels, result->profile);
	return result;
}

struct capture_progress capture_progress(const struct capture *capture)
{
	struct capture_progress progress = { .files_to_name = namer_pending(capture->namer) };

	for (size_t i = 0; i < capture->sources.each.count; i++) {
		struct sample_counters counters = sampler_counters(capture->sampler, i);

		progress.samples += counters.passed;
		for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
			progress.lost += counters.lost[reason];
	}
	return progress;
}

struct capture_costs capture_costs(const struct capture *capture)
{
	const struct worker_usage workers[] = { rule_store_usage(capture->rules),
						namer_usage(capture->namer),
						runtimes_usage(&capture->runtimes),
						code_finder_usage(capture->finder),
						labels_usage(capture->labels) };
	struct worker_usage used = { clock_ns(CLOCK_PROCESS_CPUTIME_ID),
				     small_file_peak_rss_bytes(getpid()),
				     small_file_rss_bytes(getpid()) };

	for (size_t i = 0; i < ARRAY_LEN(workers); i++) {
		used.cpu_ns += workers[i].cpu_ns;
		used.peak_rss_bytes += workers[i].peak_rss_bytes;
		used.rss_bytes += workers[i].rss_bytes;
	}
	return (struct capture_costs){
		.plan = *sampler_plan(capture->sampler),
		.events = &capture->options.events,
		.whole = capture->history.last,
		.second_half = history_second_half(&capture->history),
		.left_out = capture->sources.each.items[0].counters.left_out,
		.check = targets_cpu_check(capture->targets),
		.event_losses = side_band_losses(capture->side_band),
		.cpu_ns = used.cpu_ns,
		.peak_rss_bytes = used.peak_rss_bytes,
		.rss_bytes = used.rss_bytes,
		.runtimes = capture->runtimes.host.tallies,
	};
}

void capture_remark(const struct capture *capture, struct remarks *remarks)
{
	sources_remark(&capture->sources, remarks);
}
