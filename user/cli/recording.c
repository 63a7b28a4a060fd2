#include "cli/recording.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/launch.h"
#include "cli/signals.h"
#include "cli/watched.h"
#include "format/print.h"
#include "os/descriptors.h"

#define STATUS_INTERVAL_NS (250 * NS_PER_MS)
// A terminal's Ctrl-C reaches sonde twice under some versions of sudo.
#define REPEATED_SIGNAL_NS (500 * NS_PER_MS)

struct recording {
	const struct recording_options *options;
	struct capture *capture;
	struct launch launch;
	struct watched watched;
	char *preloaded; // the library that the command loads, or null
	int signal_fd;
	uint64_t start_ns;
	uint64_t status_ns; // when the status line is next due
	uint64_t signalled_ns;
	bool is_over; // the command or the targets have ended
	bool wants_hurry;
	bool ended_command; // because its time was up
};

static void recording_free(struct recording *recording)
{
	capture_destroy(TAKE(recording->capture));
	launch_reap(&recording->launch);
	if (recording->preloaded)
		unlink(recording->preloaded);
	free(recording->preloaded);
	watched_close(&recording->watched);
	close_fd(&recording->signal_fd);
}

static int catch_signals(struct recording *recording, sigset_t *before, struct error *err)
{
	// Where this is ignored, children vanish with their status.
	signal(SIGCHLD, SIG_DFL);
	recording->signal_fd = signals_catch((const int[]){ SIGCHLD, SIGPIPE, 0 }, before, err);
	return MIN(recording->signal_fd, 0);
}

static void take_signals(struct recording *recording)
{
	struct signalfd_siginfo info;

	while (read(recording->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGPIPE)
			continue;
		// The terminal's own signals have reached the command too.
		if (recording->launch.pid && info.ssi_code != SI_KERNEL)
			kill(recording->launch.pid, (int)info.ssi_signo);
		if (!recording->signalled_ns)
			recording->signalled_ns = monotonic_ns();
		else if (monotonic_ns() > recording->signalled_ns + REPEATED_SIGNAL_NS)
			recording->wants_hurry = true;
	}
}

static void announce(const struct recording_options *options,
		     const struct capture_options *capturing, const char *target)
{
	const struct event_list *events = &capturing->events;
	const struct event *timed = event_list_find_timed(events, true);
	bool is_one_timer = timed && events->events.count == 1;
	AUTO_BUFFER struct buffer how = { 0 };

	print_text(&how, is_one_timer ? timed->kind->activity ?: "" : "");
	for (size_t i = 0; !is_one_timer && i < events->events.count; i++)
		print_format(&how, "%s%s", i ? ", " : " for ", events->events.items[i].name);
	if (timed)
		print_format(&how, " at %u Hz", capturing->sampler.frequency_hz);
	buffer_put_string(&how, options->command || options->duration_ns ? "." : "; Ctrl-C stops.");
	log_note("Recording %s%s", target, (const char *)how.items);
}

static int start(struct recording *recording, struct error *err)
{
	const struct recording_options *options = recording->options;
	struct capture_options capturing = options->capture->options;
	struct launch_options command = { options->command, &options->account,
					  .diverts_output = options->uses_stdout };
	const struct event *preloading = event_list_find_preloading(&capturing.events);
	bool samples_command = options->command && !capture_arguments_have_target(options->capture);
	int ret = catch_signals(recording, &command.signal_mask, err);

	if (!ret && preloading && samples_command)
		ret = preloading->kind->write_preloaded(capturing.event_options.period,
							&recording->preloaded, err);
	command.preloaded = capturing.event_options.preloaded = recording->preloaded;
	if (!ret && options->command)
		ret = launch_prepare(&recording->launch, &command, err);
	descriptors_raise_limit();
	if (ret || (ret = watched_open(&recording->watched, options->capture, err)))
		return ret;
	AUTO_FREE char *target = samples_command ? mem_strdup(options->command[0])
						 : capture_arguments_describe(options->capture);

	capturing.targets.launched_pid = samples_command ? (uint32_t)recording->launch.pid : 0;
	ret = capture_start(&capturing, &recording->capture, err);
	recording->start_ns = monotonic_ns();
	if (!ret)
		announce(options, &capturing, target);
	return ret;
}

// Waits for anything to happen, or for the deadline.
static int wait_and_serve(struct recording *recording, uint64_t deadline_ns, struct error *err)
{
	struct pollfd fds[] = {
		{ capture_fd(recording->capture), POLLIN, 0 },
		{ recording->signal_fd, POLLIN, 0 },
		{ recording->watched.epoll_fd, POLLIN, 0 },
	};

	deadline_ns = MIN(deadline_ns, capture_deadline_ns(recording->capture));
	poll(fds, ARRAY_LEN(fds), poll_timeout_ms(MIN(deadline_ns, recording->status_ns)));
	if (fds[1].revents) {
		take_signals(recording);
		recording->is_over |= recording->launch.pid && launch_has_ended(&recording->launch);
	}
	if (fds[2].revents && watched_have_ended(&recording->watched))
		recording->is_over |= !recording->launch.pid;
	return capture_service(recording->capture, err);
}

static bool status_is_due(struct recording *recording)
{
	if (monotonic_ns() < recording->status_ns)
		return false;
	recording->status_ns = monotonic_ns() + STATUS_INTERVAL_NS;
	return true;
}

static void schedule_status(struct recording *recording)
{
	recording->status_ns =
		log_is_interactive() ? monotonic_ns() + STATUS_INTERVAL_NS : NO_DEADLINE;
}

static int sample(struct recording *recording, struct error *err)
{
	uint64_t duration_ns = recording->options->duration_ns;
	uint64_t end_ns = duration_ns ? recording->start_ns + duration_ns : NO_DEADLINE;
	int ret = 0;

	schedule_status(recording);
	while (!ret && !recording->is_over && !recording->signalled_ns && monotonic_ns() < end_ns) {
		ret = wait_and_serve(recording, end_ns, err);
		if (!status_is_due(recording))
			continue;
		struct capture_progress progress = capture_progress(recording->capture);

		log_status("%.1f s, %" PRIu64 " samples, %" PRIu64 " lost",
			   (double)(monotonic_ns() - recording->start_ns) / NS_PER_SEC,
			   progress.samples, progress.lost);
	}
	int stopped = capture_stop(recording->capture, ret ? NULL : err);

	if (recording->launch.pid && !recording->is_over && !recording->signalled_ns)
		recording->ended_command = !kill(recording->launch.pid, SIGTERM);
	return ret ? ret : stopped;
}

static struct capture_result *await_result(struct recording *recording)
{
	struct capture_result *result;

	// Here the first signal already asks to hurry, unless it is the echo of an earlier one.
	if (!recording->signalled_ns)
		recording->signalled_ns = 1;
	schedule_status(recording);
	while (!(result = capture_take_result(recording->capture))) {
		wait_and_serve(recording, NO_DEADLINE, NULL);
		if (recording->wants_hurry)
			capture_hurry(recording->capture);
		if (status_is_due(recording))
			log_status("Naming: %zu files to go; Ctrl-C leaves them unnamed",
				   capture_progress(recording->capture).files_to_name);
	}
	log_clear_status();
	return result;
}

static int await_command(struct recording *recording)
{
	struct pollfd signals = { recording->signal_fd, POLLIN, 0 };
	bool has_said = false;

	while (recording->launch.pid && !launch_has_ended(&recording->launch)) {
		if (!poll(&signals, 1, has_said ? -1 : 1000)) {
			log_note("Waiting for %s (process %d) to end.", recording->launch.name,
				 recording->launch.pid);
			has_said = true;
		}
		take_signals(recording);
	}
	int status = launch_reap(&recording->launch);

	return recording->ended_command && status == STATUS_SIGNALLED + SIGTERM ? 0 : status;
}

int recording_run(const struct recording_options *options)
{
	AUTO(recording_free)
	struct recording recording = { .options = options,
				       .watched.epoll_fd = -1,
				       .signal_fd = -1 };
	struct error err = { 0 };
	int status = start(&recording, &err) ? EXIT_FAILURE : 0;

	if (!status && options->command)
		status = launch_release(&recording.launch, &err);
	if (status) {
		log_error(&err);
		return status;
	}
	// What was sampled before a failure is still worth having.
	if (sample(&recording, &err)) {
		log_error(&err);
		status = EXIT_FAILURE;
	}
	bool ended_at_once = recording.is_over && monotonic_ns() < recording.start_ns + NS_PER_SEC;
	AUTO_DESTROY(capture_result) struct capture_result *result = await_result(&recording);

	status = options->deliver(options->context, result, recording.capture) ?: status;
	capture_destroy(TAKE(recording.capture));
	int command_status = await_command(&recording);

	if (ended_at_once && command_status && command_status < STATUS_CANNOT_RUN && !geteuid() &&
	    !options->account.name)
		log_note(
			"%s failed at once. It ran as root; if it refuses that, add --run-as USER.",
			options->command[0]);
	return status ? status : command_status;
}
