// A thread that does slow jobs in order, so that an event loop never waits for them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// The first member of the caller's own struct.
struct job {
	void (*run)(struct job *job); // on the thread
	// On the loop's thread, and last, so it may free the job. It also comes for jobs never run.
	void (*finish)(struct job *job);
	struct job *next;
};

struct job_thread;

int job_thread_create(struct job_thread **out, struct error *err);
// Waits for the job that is running, and finishes all.
void job_thread_destroy(struct job_thread *thread);

void job_thread_submit(struct job_thread *thread, struct job *job);
// Readable while there are jobs to collect.
int job_thread_fd(const struct job_thread *thread);
// Finishes the jobs that have run.
void job_thread_collect(struct job_thread *thread);
// Submitted and not yet finished.
size_t job_thread_pending(const struct job_thread *thread);
