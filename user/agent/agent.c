#include "agent/agent.h"

#include <poll.h>

#include "agent/exposition.h"
#include "agent/schedule.h"
#include "agent/store.h"
#include "capture/budget.h"

// The loop turns at least once a second.
#define HEALTH_NS (15 * NS_PER_SEC)
// What stopping may take after the last window, for each in turn.
#define REPLY_TIME_NS NS_PER_SEC
#define PUSH_TIME_NS (4 * NS_PER_SEC)
#define STORE_TIME_NS (5 * NS_PER_SEC)

struct agent {
	size_t budget_bytes;
	uint64_t start_time_ns; // since 1970
	char *title;
	struct heavy_work heavy_work;
	struct store *store;
	struct pusher *pusher;
	struct server *server;
	struct assembler *assembler;
	struct capture *capture;
	struct schedule schedule;
};

static void deliver(void *context, const struct window_file *file)
{
	struct agent *agent = context;

	if (agent->store)
		store_add(agent->store, file);
	if (agent->pusher)
		pusher_add(agent->pusher, file);
}

static char *make_title(const char *target)
{
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);
	return mem_printf("%s: %s", host, target);
}

// Whatever can be refused comes before the capture, and the pusher last: it starts to send at once.
static int create_parts(struct agent *agent, const struct agent_options *options, struct error *err)
{
	struct memory_shares shares = budget_divide(agent->budget_bytes);
	size_t part = shares.caller_bytes / 32;
	bool serves = options->server.address.any.sa_family != AF_UNSPEC;
	const struct assembler_options assembling = {
		.labels = &options->labels,
		.title = agent->title,
		// What it holds of a window, the capture does not.
		.window_bytes = shares.window_bytes,
		.scrapes_bytes = 22 * part,
		.recent_bytes = serves ? 5 * part : 0,
		.heavy_work = &agent->heavy_work,
		.deliver = deliver,
		.context = agent,
	};
	int ret = serves ? server_create(&options->server, 2 * part, &agent->server, err) : 0;

	if (!ret && options->store.path)
		ret = store_create(&options->store, part, &agent->store, err);
	if (!ret && options->pusher.url)
		ret = pusher_create(&options->pusher, &options->labels, part, &agent->heavy_work,
				    &agent->pusher, err);
	ret = ret ?: assembler_create(&assembling, &agent->assembler, err);
	return ret ?: capture_start(options->capture, &agent->capture, err);
}

static int release(struct agent *agent, struct error *err)
{
	assembler_destroy(agent->assembler);
	server_destroy(agent->server, monotonic_ns() + REPLY_TIME_NS);
	// What it has not sent is in the spool.
	bool is_unused = pusher_finish(agent->pusher, monotonic_ns() + PUSH_TIME_NS);
	bool is_stored = store_finish(agent->store, monotonic_ns() + STORE_TIME_NS);

	// That would wait for the file that is being named.
	if (agent->capture && !capture_progress(agent->capture).files_to_name)
		capture_destroy(agent->capture);
	schedule_free(&agent->schedule);
	free(agent->title);
	if (is_unused)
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
	pthread_mutex_init(&agent->heavy_work.lock, NULL);
	agent->title = make_title(options->target);
	int ret = create_parts(agent, options, err);

	if (ret) {
		release(agent, NULL);
		return ret;
	}
	schedule_start(&agent->schedule, agent->capture, agent->assembler, options->interval_ns);
	if (agent->server)
		server_vouch_until(agent->server, monotonic_ns() + HEALTH_NS);
	*out = agent;
	return 0;
}

const union listen_address *agent_address(const struct agent *agent)
{
	return agent->server ? server_address(agent->server) : NULL;
}

static void answer_metrics(const struct agent *agent, struct request *request)
{
	struct buffer out = { 0 };

	expose_heading(&out, "build_info", "Always 1.");
	expose_labelled(&out, "build_info", "version", SONDE_VERSION, 1);
	expose_seconds(&out, "start_time_seconds", "When the agent started.", agent->start_time_ns);
	expose(&out, "memory_budget_bytes", "What --max-memory says.", agent->budget_bytes);
	account_expose(&agent->schedule.account, agent->capture, &out);
	assembler_expose(agent->assembler, &out);
	expose(&out, "open_scrapes", "Requests that wait for a profile or the page.",
	       agent->schedule.bookings.count);
	server_expose(agent->server, &out);
	if (agent->store)
		store_expose(agent->store, &out);
	if (agent->pusher)
		pusher_expose(agent->pusher, &out);
	request_answer(request, REPLY_OK, &out);
}

// One a turn, so that no client can keep the loop from the samples.
static void take_request(struct agent *agent)
{
	struct request *request = server_take_request(agent->server);

	if (request && request->kind == REQUEST_METRICS)
		answer_metrics(agent, request);
	else if (request)
		schedule_book(&agent->schedule, request);
}

int agent_take_turn(struct agent *agent, int fd, struct error *err)
{
	struct pollfd fds[] = {
		{ fd, POLLIN, 0 },
		{ assembler_fd(agent->assembler), POLLIN, 0 },
		{ agent->server ? server_fd(agent->server) : -1, POLLIN, 0 },
		{ capture_fd(agent->capture), POLLIN, 0 },
	};

	poll(fds, ARRAY_LEN(fds),
	     poll_timeout_ms(MIN(capture_deadline_ns(agent->capture),
				 schedule_deadline_ns(&agent->schedule))));
	if (fds[1].revents)
		assembler_collect(agent->assembler);
	if (fds[2].revents)
		take_request(agent);
	if (agent->server)
		server_vouch_until(agent->server, monotonic_ns() + HEALTH_NS);
	account_check_memory(&agent->schedule.account, agent->capture, agent->budget_bytes);
	int ret = capture_service(agent->capture, err);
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
