#include "cli/launch.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/scope.h"
#include "symbolize/debuginfod.h"

static _Noreturn void run_child(int socket, const struct launch_options *options)
{
	char go;

	if (read(socket, &go, 1) == 1) {
		if (options->diverts_output)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		sigprocmask(SIG_SETMASK, &options->signal_mask, NULL);
		downloader_unset_limits();
		if (options->preloaded)
			setenv("LD_PRELOAD",
			       mem_printf("%s%s%s", options->preloaded,
					  getenv("LD_PRELOAD") ? ":" : "",
					  getenv("LD_PRELOAD") ?: ""),
			       true);
		// The account's error is the one that is less than 0.
		int code = account_become(options->account);

		if (!code) {
			execvp(options->argv[0], options->argv);
			code = errno;
		}
		send(socket, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_CANNOT_RUN);
}

int launch_prepare(struct launch *launch, const struct launch_options *options, struct error *err)
{
	const char *name = options->argv[0];
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return error_set(err, -errno, "create a socket for %s", name);
	AUTO_CLOSE int ours = sockets[0];
	AUTO_CLOSE int theirs = sockets[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_set(err, -errno, "start %s", name);
	if (!pid) {
		close(ours);
		run_child(theirs, options);
	}
	*launch = (struct launch){ pid, name, take_fd(&ours) };
	return 0;
}

int launch_release(struct launch *launch, struct error *err)
{
	AUTO_CLOSE int socket = take_fd(&launch->socket);
	int code = 0;

	// A successful exec closes the other end.
	if (send(socket, "", 1, MSG_NOSIGNAL) != 1 || read(socket, &code, sizeof(code)) <= 0)
		return 0;
	if (code < 0) {
		error_set(err, code, "become the user of --run-as");
		error_remedy(err, code, "That takes root, or CAP_SETUID and CAP_SETGID.");
		return STATUS_CANNOT_RUN;
	}
	error_set(err, -code, "run %s", launch->name);
	if (code != ENOENT) {
		error_remedy(err, -code, "It must be a program or a script that may be executed.");
		return STATUS_CANNOT_RUN;
	}
	error_remedy(err, -code,
		     strchr(launch->name, '/')
			     ? "Check the path, and the interpreter that a script names."
			     : "Give its full path: sudo has a PATH of its own.");
	return STATUS_NOT_FOUND;
}

bool launch_has_ended(const struct launch *launch)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

int launch_reap(struct launch *launch)
{
	int status = 0;

	if (!launch->pid)
		return 0;
	close_fd(&launch->socket);
	while (waitpid(launch->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	launch->pid = 0;
	return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
