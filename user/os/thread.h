// Threads that never take the process's signals, and waiting for them.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <time.h>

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

// A condition whose timed waits go by monotonic_ns().
static inline void condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}
