// sonde top: samples, and shows the hottest functions as it goes.
#include <locale.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "cli/capture_arguments.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/signals.h"
#include "cli/watched.h"
#include "format/format.h"
#include "os/descriptors.h"
#include "os/output_file.h"
#include "top/keys.h"
#include "top/screen.h"
#include "top/terminal.h"

#define DEFAULT_HZ 99

static const char help[] =
	"usage: sonde top [OPTION]...\n"
	"\n"
	"Shows the hottest functions, processes and containers, live. ? lists the keys.\n"
	"\n"
	"Targets, by default every process:\n";

static const char options_help[] =
	"\n"
	"Options:\n"
	"  -F, --frequency HZ        samples a second on each CPU; 99 by default\n";

struct session {
	struct capture_arguments arguments;
	struct capture *capture; // null once its last profile is in
	struct watched watched;
	int signal_fd;
	char *target;
	struct top top;
	uint64_t next_cut_ns;
	size_t awaited; // windows that have ended and have no profile yet
	bool is_stopped;
	bool needs_drawing;
};

static void session_free(struct session *session)
{
	terminal_close();
	capture_destroy(session->capture);
	watched_close(&session->watched);
	close_fd(&session->signal_fd);
	top_free(&session->top);
	free(session->target);
	capture_arguments_free(&session->arguments);
}

static int take_option(void *arguments, int option, const char *value, struct error *err)
{
	return capture_arguments_take(arguments, option, value, err);
}

// Returns an exit status, or GO_ON.
static int parse(struct capture_arguments *arguments, int argc, char **argv)
{
	static const struct option options[] = {
		CAPTURE_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static const struct command_line line = {
		":h" CAPTURE_SHORT_OPTIONS,
		options,
		{ help, target_help, options_help, sampling_help },
		take_option,
	};
	struct error err = { 0 };
	int status = command_line_read(&line, arguments, argc, argv);

	if (status != GO_ON)
		return status;
	if (refuse_command("top", argv[optind], &err) ||
	    capture_arguments_finish(arguments, DEFAULT_HZ, &err))
		return usage_error("top", &err);
	return GO_ON;
}

static int save(const struct profile *profile, const char *path, struct error *err)
{
	AUTO_DESTROY(output_file) struct output_file *file = NULL;
	AUTO_BUFFER struct buffer bytes = { 0 };
	const struct format *format = format_by_extension(path);
	struct stat status;

	if (!format) {
		AUTO_FREE char *formats = format_list();

		error_say(err, -EINVAL, "cannot tell the format of %s from its name", path);
		return error_remedy(err, -EINVAL, "There are: %s.", formats);
	}
	// A pipe would hold up the sampling, and a device might be the screen.
	if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
		error_say(err, -EINVAL, "%s is not a regular file", path);
		return error_remedy(err, -EINVAL, "Name another.");
	}
	int ret = output_file_create(path, &file, err);

	ret = ret
		      ?: format->write(
				 &(struct presentation){ .sides[SIDE_AFTER].profile = profile },
				 &bytes, err);
	return ret ?: output_file_write(file, bytes.items, bytes.count, err);
}

static int catch_signals(struct session *session, struct error *err)
{
	static const int others[] = { SIGPIPE, SIGWINCH, SIGTSTP, SIGCONT, 0 };

	session->signal_fd = signals_catch(others, NULL, err);
	return MIN(session->signal_fd, 0);
}

static int start(struct session *session, struct error *err)
{
	AUTO_FREE char *target = capture_arguments_describe(&session->arguments);
	int ret = terminal_check(err);

	session->target =
		mem_printf("%s at %u Hz", target, session->arguments.options.sampler.frequency_hz);
	session->top = (struct top){ .target = session->target, .save = save };
	top_init(&session->top);
	descriptors_raise_limit();
	ret = ret ?: catch_signals(session, err);
	ret = ret ?: watched_open(&session->watched, &session->arguments, err);
	session->arguments.options.sampler.no_timeline = true;
	ret = ret ?: capture_start(&session->arguments.options, &session->capture, err);
	session->next_cut_ns = monotonic_ns() + NS_PER_SEC;
	session->needs_drawing = true;
	return ret ?: terminal_open(err);
}

static void take_signals(struct session *session)
{
	struct signalfd_siginfo info;

	while (read(session->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == SIGWINCH || number == SIGTSTP || number == SIGCONT)
			terminal_take_signal(number);
		else if (number != SIGPIPE)
			session->top.wants_to_quit = true;
	}
}

static void take_keys(struct session *session, short events)
{
	session->top.wants_to_quit |= events & (POLLHUP | POLLERR | POLLNVAL);
	for (int key; !session->top.wants_to_quit && (key = terminal_read_key()) != NO_KEY;)
		keys_take(&session->top, key);
}

static int end_window(struct session *session, bool is_last, struct error *err)
{
	session->awaited++;
	session->is_stopped = is_last;
	session->next_cut_ns = is_last ? NO_DEADLINE : monotonic_ns() + NS_PER_SEC;
	session->top.files_to_name = capture_progress(session->capture).files_to_name;
	session->needs_drawing = true;
	return is_last ? capture_stop(session->capture, err) : capture_cut(session->capture, err);
}

static int serve_capture(struct session *session, bool targets_have_ended, struct error *err)
{
	int ret = capture_service(session->capture, err);

	if (!ret && !session->is_stopped &&
	    (targets_have_ended || monotonic_ns() >= session->next_cut_ns))
		ret = end_window(session, targets_have_ended, err);
	for (struct capture_result *result; (result = capture_take_result(session->capture));) {
		top_add_profile(&session->top, TAKE(result->profile));
		capture_result_destroy(result);
		session->awaited--;
		session->needs_drawing = true;
	}
	if (session->is_stopped && !session->awaited) {
		capture_destroy(TAKE(session->capture));
		session->top.has_ended = true;
	}
	return ret;
}

static int take_turn(struct session *session, struct error *err)
{
	struct capture *capture = session->capture;
	struct pollfd fds[] = {
		{ STDIN_FILENO, POLLIN, 0 },
		{ session->signal_fd, POLLIN, 0 },
		{ session->is_stopped ? -1 : session->watched.epoll_fd, POLLIN, 0 },
		{ capture ? capture_fd(capture) : -1, POLLIN, 0 },
	};
	uint64_t deadline_ns = capture ? capture_deadline_ns(capture) : NO_DEADLINE;

	if (session->needs_drawing)
		screen_draw(&session->top);
	poll(fds, ARRAY_LEN(fds), poll_timeout_ms(MIN(deadline_ns, session->next_cut_ns)));
	session->needs_drawing = fds[0].revents || fds[1].revents;
	if (fds[1].revents)
		take_signals(session);
	if (fds[0].revents)
		take_keys(session, fds[0].revents);
	return capture ? serve_capture(session,
				       fds[2].revents && watched_have_ended(&session->watched), err)
		       : 0;
}

static int run(int argc, char **argv)
{
	AUTO(session_free) struct session session = { .watched.epoll_fd = -1, .signal_fd = -1 };
	struct error err = { 0 };
	int status = parse(&session.arguments, argc, argv);

	if (status != GO_ON)
		return status;
	setlocale(LC_CTYPE, "");
	int ret = start(&session, &err);

	while (!ret && !session.top.wants_to_quit)
		ret = take_turn(&session, &err);
	terminal_close();
	return ret ? failure(&err) : EXIT_SUCCESS;
}

const struct command top_command = {
	.name = "top",
	.summary = "show the hottest functions live",
	.run = run,
};
