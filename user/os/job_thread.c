#include "os/job_thread.h"

#include <sys/eventfd.h>

#include "base/memory.h"
#include "base/scope.h"
#include "os/thread.h"

struct job_list {
	struct job *first;
	struct job *last;
};

struct job_thread {
	pthread_t thread;
	int done_fd;
	size_t pending;

	pthread_mutex_t lock; // for the rest
	pthread_cond_t changed;
	struct job_list waiting;
	struct job_list done;
	bool stopping;
};

static void push(struct job_list *list, struct job *job)
{
	job->next = NULL;
	if (list->first)
		list->last->next = job;
	else
		list->first = job;
	list->last = job;
}

static struct job *pop(struct job_list *list)
{
	struct job *job = list->first;

	if (job)
		list->first = job->next;
	return job;
}

static void *run_jobs(void *argument)
{
	struct job_thread *thread = argument;

	pthread_mutex_lock(&thread->lock);
	while (!thread->stopping) {
		struct job *job = pop(&thread->waiting);

		if (!job) {
			pthread_cond_wait(&thread->changed, &thread->lock);
			continue;
		}
		pthread_mutex_unlock(&thread->lock);
		job->run(job);
		pthread_mutex_lock(&thread->lock);
		push(&thread->done, job);
		eventfd_write(thread->done_fd, 1);
	}
	pthread_mutex_unlock(&thread->lock);
	return NULL;
}

int job_thread_create(struct job_thread **out, struct error *err)
{
	struct job_thread *thread = NEW(struct job_thread);

	pthread_mutex_init(&thread->lock, NULL);
	pthread_cond_init(&thread->changed, NULL);
	thread->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int ret = thread->done_fd < 0 ? -errno : thread_start(&thread->thread, run_jobs, thread);

	if (ret) {
		close_fd(&thread->done_fd);
		free(thread);
		return error_set(err, ret, "start a thread");
	}
	*out = thread;
	return 0;
}

void job_thread_destroy(struct job_thread *thread)
{
	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	thread->stopping = true;
	pthread_cond_signal(&thread->changed);
	pthread_mutex_unlock(&thread->lock);
	pthread_join(thread->thread, NULL);
	while (thread->pending) {
		for (struct job *job; (job = pop(&thread->waiting));)
			push(&thread->done, job);
		job_thread_collect(thread);
	}
	close_fd(&thread->done_fd);
	free(thread);
}

void job_thread_submit(struct job_thread *thread, struct job *job)
{
	thread->pending++;
	pthread_mutex_lock(&thread->lock);
	push(&thread->waiting, job);
	pthread_mutex_unlock(&thread->lock);
	pthread_cond_signal(&thread->changed);
}

int job_thread_fd(const struct job_thread *thread)
{
	return thread->done_fd;
}

void job_thread_collect(struct job_thread *thread)
{
	eventfd_t ignored;

	pthread_mutex_lock(&thread->lock);
	struct job_list done = thread->done;

	thread->done.first = NULL;
	eventfd_read(thread->done_fd, &ignored);
	pthread_mutex_unlock(&thread->lock);

	for (struct job *job; (job = pop(&done));) {
		thread->pending--;
		job->finish(job);
	}
}

size_t job_thread_pending(const struct job_thread *thread)
{
	return thread->pending;
}
