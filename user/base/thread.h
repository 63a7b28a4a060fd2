// Threads that never take the process's signals.
#pragma once

#include <pthread.h>
#include <signal.h>

static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all;
	sigset_t saved;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	int ret = -pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return ret;
}
