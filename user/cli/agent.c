// sonde agent: samples all the time, and stores, serves or pushes the windows.
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "cli/agent_arguments.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/signals.h"
#include "cli/watched.h"
#include "format/quantity.h"
#include "os/descriptors.h"

// What ends the agent.
struct stop_events {
	int epoll_fd; // readable when one of the others is
	int signal_fd;
	struct watched watched;
};

static void stop_events_free(struct stop_events *events)
{
	watched_close(&events->watched);
	close_fd(&events->signal_fd);
	close_fd(&events->epoll_fd);
}

static int watch_stop_events(struct stop_events *events, const struct capture_arguments *capture,
			     struct error *err)
{
	struct epoll_event readable = { .events = EPOLLIN };
	int ret = watched_open(&events->watched, capture, err);

	if (ret)
		return ret;
	// The reader of the log may go away.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	events->signal_fd = signals_catch((const int[]){ 0 }, NULL, err);
	if (events->signal_fd < 0)
		return events->signal_fd;
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0 ||
	    epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, events->signal_fd, &readable) ||
	    (capture->pids.count &&
	     epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, events->watched.epoll_fd, &readable)))
		return error_set(err, -errno, "wait for signals");
	return 0;
}

static bool should_stop(struct stop_events *events)
{
	struct signalfd_siginfo info;

	if (read(events->signal_fd, &info, sizeof(info)) == sizeof(info))
		return true;
	if (!watched_have_ended(&events->watched))
		return false;
	log_note("The target has ended.");
	return true;
}

static void announce(const struct agent_options *options, const struct agent *agent)
{
	const union listen_address *address = agent_address(agent);

	if (options->store.path)
		log_note("Storing up to %s of windows in %s",
			 quantity_of((int64_t)options->store.max_bytes, "bytes").text,
			 options->store.path);
	if (address)
		log_note("Listening on http://%s/", listen_address_text(address).text);
	for (size_t i = 0; i < EXPORTER_COUNT; i++) {
		if (options->exporters[i].http.url)
			log_note("Pushing to %s, by way of %s", options->exporters[i].http.url,
				 options->exporters[i].spool.path);
	}
	log_note("Sampling %s at %u Hz, in windows of %g s.", options->target,
		 options->capture->sampler.frequency_hz, (double)options->interval_ns / 1e9);
}

static int sample(struct agent *agent, struct stop_events *events,
		  const struct agent_options *options)
{
	struct error err = { 0 };
	int ret;

	announce(options, agent);
	do
		ret = agent_take_turn(agent, events->epoll_fd, &err);
	while (!ret || (ret > 0 && !should_stop(events)));

	// What was sampled before a failure is still worth having.
	if (!agent_finish(agent, ret < 0 ? NULL : &err) && ret >= 0)
		return EXIT_SUCCESS;
	return failure(&err);
}

static int run(int argc, char **argv)
{
	AUTO(agent_arguments_free) struct agent_arguments arguments = { 0 };
	AUTO(stop_events_free) struct stop_events events = { -1, -1, .watched.epoll_fd = -1 };
	struct error err = { 0 };
	struct agent *agent = NULL;
	int status = agent_arguments_parse(&arguments, argc, argv);

	if (status != GO_ON)
		return status;
	descriptors_raise_limit();
	if (watch_stop_events(&events, &arguments.capture, &err) ||
	    agent_start(&arguments.options, &agent, &err))
		_exit(failure(&err));
	_exit(sample(agent, &events, &arguments.options));
}

const struct command agent_command = {
	.name = "agent",
	.summary = "sample all the time, and store, serve or push the profiles",
	.run = run,
};
