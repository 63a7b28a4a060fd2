#include "cli/signals.h"

#include <errno.h>
#include <stddef.h>
#include <sys/signalfd.h>

int signals_catch(const int *others, sigset_t *before, struct error *err)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	// Under nohup a hangup is to be ignored.
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	for (; *others; others++)
		sigaddset(&caught, *others);
	sigprocmask(SIG_BLOCK, &caught, before);
	int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? error_set(err, -errno, "wait for signals") : fd;
}
