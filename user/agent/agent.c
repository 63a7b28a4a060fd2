#include "agent/agent.h"

#include <poll.h>

#include "agent/schedule.h"
#include "capture/budget.h"
#include "format/metrics.h"

// /healthz fails after this long without a turn of the loop, which turns at least once a second.
#define HEALTH_NS (15 * NS_PER_SEC)
// How long the server, each exporter and the store may take to stop, after the last window.
#define REPLY_TIME_NS NS_PER_SEC
#define EXPORT_TIME_NS (4 * NS_PER_SEC)
#define STORE_TIME_NS (5 * NS_PER_SEC)

struct agent {
	size_t budget_bytes;
	uint64_t start_time_ns; // since 1970
	struct http_server *server;
	struct aggregator aggregator; // has the store and the exporters
	struct schedule schedule;     // has the capture
};

// Whatever can be refused comes before the capture. Exporters come last, since they start to send.
static int create_parts(struct agent *agent, const struct agent_options *options, struct error *err)
{
	struct aggregator *aggregator = &agent->aggregator;
	struct memory_shares shares = budget_divide(agent->budget_bytes);
	size_t part = shares.caller_bytes / 32;
	bool serves = options->server.address.any.sa_family != AF_UNSPEC;
	char host[256] = "";
	size_t exporter_count = 0;

	for (size_t i = 0; i < EXPORTER_COUNT; i++)
		exporter_count += options->exporters[i].http.url != NULL;
	gethostname(host, sizeof(host) - 1);
	*aggregator = (struct aggregator){
		.labels = &options->labels,
		// The capture and the aggregator share this, since each sample is in only one of
		// them.
		.window_budget.max_bytes = shares.window_bytes,
		.scrapes_budget.max_bytes = 22 * part,
		.recent.max_bytes = serves ? 5 * part : 0,
		.window = { &aggregator->window_budget, .merger.max_spans = shares.max_spans },
	};
	int ret = serves ? server_create(&options->server, 2 * part, &agent->server, err) : 0;

	if (!ret && serves)
		ret = pages_create(options->store.path, mem_printf("%s: %s", host, options->target),
				   aggregator->scrapes_budget.max_bytes, &aggregator->pages, err);
	if (!ret && options->store.path)
		ret = store_create(&options->store, part, &aggregator->store, err);
	for (size_t i = 0; !ret && i < EXPORTER_COUNT; i++) {
		struct exporter *exporter = NULL;

		if (options->exporters[i].http.url)
			ret = exporter_create(&options->exporters[i], &options->labels,
					      part / MAX(exporter_count, 1), &exporter, err);
		if (exporter)
			VEC_PUSH(&aggregator->exporters, exporter);
	}
	ret = ret ?: job_thread_create(&aggregator->thread, err);
	return ret ?: capture_start(options->capture, &agent->schedule.capture, err);
}

static int release(struct agent *agent, struct error *err)
{
	struct aggregator *aggregator = &agent->aggregator;
	struct capture *capture = agent->schedule.capture;

	job_thread_destroy(aggregator->thread);
	// A page that waits for a dead disk still has its request.
	if (pages_finish(aggregator->pages, monotonic_ns() + REPLY_TIME_NS))
		server_destroy(agent->server, monotonic_ns() + REPLY_TIME_NS);
	// What an exporter has not sent by then is in its spool.
	VEC_FOREACH(exporter, &aggregator->exporters)
		exporter_finish(*exporter, monotonic_ns() + EXPORT_TIME_NS);
	bool is_stored = store_finish(aggregator->store, monotonic_ns() + STORE_TIME_NS);

	// Destroying the capture would wait for a file that is being named.
	if (capture && !capture_progress(capture).files_to_name)
		capture_destroy(capture);
	sum_free(&aggregator->window);
	window_queue_free(&aggregator->recent);
	VEC_FREE(&aggregator->exporters);
	VEC_FREE(&agent->schedule.scrapes);
	VEC_FREE(&agent->schedule.slices);
	free(agent);
	if (is_stored)
		return 0;
	error_say(err, -ETIMEDOUT, "the last windows are lost: the disk of --dir does not answer");
	return error_remedy(err, -ETIMEDOUT, "Check it, or name another.");
}

int agent_start(const struct agent_options *options, struct agent **out, struct error *err)
{
	struct agent *agent = NEW(struct agent);

	agent->budget_bytes = options->capture->memory_budget_bytes;
	agent->start_time_ns = clock_ns(CLOCK_REALTIME);
	int ret = create_parts(agent, options, err);

	if (ret) {
		release(agent, NULL);
		return ret;
	}
	agent->schedule.aggregator = &agent->aggregator;
	agent->schedule.interval_ns = options->interval_ns;
	agent->schedule.window_end_ns = monotonic_ns() + options->interval_ns;
	if (agent->server)
		agent->server->healthy_until_ns = monotonic_ns() + HEALTH_NS;
	*out = agent;
	return 0;
}

const union listen_address *agent_address(const struct agent *agent)
{
	return agent->server ? &agent->server->address : NULL;
}

static void answer_metrics(const struct agent *agent, struct http_request *request)
{
	struct buffer out = { 0 };

	metric_heading(&out, "build_info", "Always 1.");
	metric_labelled(&out, "build_info", "version", SONDE_VERSION, 1);
	metric_seconds(&out, "start_time_seconds", "When the agent started.", agent->start_time_ns);
	metric(&out, "memory_budget_bytes", "What --max-memory says.", agent->budget_bytes);
	stats_write_metrics(&agent->schedule.stats, agent->schedule.capture, &out);
	aggregator_write_metrics(&agent->aggregator, &out);
	metric(&out, "open_scrapes", "Requests that wait for a profile or the page.",
	       agent->schedule.scrapes.count);
	server_write_metrics(agent->server, &out);
	if (agent->aggregator.store)
		store_write_metrics(agent->aggregator.store, &out);
	VEC_FOREACH(exporter, &agent->aggregator.exporters)
		exporter_write_metrics(*exporter, &out);
	request_answer(request, METRICS_CONTENT_TYPE, &out);
}

static void route(struct agent *agent, struct http_request *request)
{
	struct query query = { 0 };
	struct error err = { 0 };

	request->is_page = !strcmp(request->path, "/");
	if (!strcmp(request->path, "/metrics")) {
		answer_metrics(agent, request);
	} else if (!request->is_page && strcmp(request->path, "/debug/pprof/profile") != 0) {
		request_refuse(request, REPLY_NOT_FOUND,
			       "there is no such path. There are /, /debug/pprof/profile, /metrics "
			       "and /healthz.");
	} else if (query_parse(request, &query, &err)) {
		filter_free(&query.filter);
		request_fail(request, REPLY_BAD_REQUEST, &err);
	} else {
		schedule_add_scrape(&agent->schedule, request, &query);
	}
}

int agent_take_turn(struct agent *agent, int fd, struct error *err)
{
	struct capture *capture = agent->schedule.capture;
	struct pages *pages = agent->aggregator.pages;
	struct pollfd fds[] = {
		{ fd, POLLIN, 0 },
		{ job_thread_fd(agent->aggregator.thread), POLLIN, 0 },
		{ agent->server ? agent->server->event_fd : -1, POLLIN, 0 },
		{ capture_fd(capture), POLLIN, 0 },
		{ pages ? job_thread_fd(pages->thread) : -1, POLLIN, 0 },
	};

	poll(fds, ARRAY_LEN(fds),
	     poll_timeout_ms(
		     MIN(capture_deadline_ns(capture), schedule_deadline_ns(&agent->schedule))));
	if (fds[1].revents)
		job_thread_collect(agent->aggregator.thread);
	if (pages && fds[4].revents)
		job_thread_collect(pages->thread);
	// One request a turn, so that no client can keep the loop from the samples.
	struct http_request *request = fds[2].revents ? server_take_request(agent->server) : NULL;

	if (request)
		route(agent, request);
	if (agent->server)
		agent->server->healthy_until_ns = monotonic_ns() + HEALTH_NS;
	stats_check_memory(&agent->schedule.stats, capture, agent->budget_bytes);
	int ret = capture_service(capture, err);
	int served = schedule_serve(&agent->schedule, ret ? NULL : err);

	return ret ?: served ?: fds[0].revents != 0;
}

int agent_finish(struct agent *agent, struct error *err)
{
	int ret = schedule_stop(&agent->schedule, err);

	schedule_serve(&agent->schedule, NULL);
	while (!schedule_is_done(&agent->schedule))
		agent_take_turn(agent, -1, NULL);
	int released = release(agent, ret ? NULL : err);

	return ret ?: released;
}
