#include "store/window_thread.h"

#include "base/clock.h"
#include "os/thread.h"

int window_thread_start(struct window_thread *thread, size_t max_queue_bytes, void *(*run)(void *),
			void *argument, struct error *err)
{
	pthread_mutex_init(&thread->lock, NULL);
	condition_init(&thread->changed);
	thread->queue.max_bytes = max_queue_bytes;
	int ret = thread_start(&thread->id, run, argument);

	thread->is_running = !ret;
	return ret ? error_set(err, ret, "start a thread") : 0;
}

size_t window_thread_submit(struct window_thread *thread, struct window_file *file)
{
	pthread_mutex_lock(&thread->lock);
	size_t dropped = window_queue_push(&thread->queue, file);

	pthread_cond_signal(&thread->changed);
	pthread_mutex_unlock(&thread->lock);
	return dropped;
}

struct window_file *window_thread_next(struct window_thread *thread, uint64_t deadline_ns)
{
	struct timespec deadline = ns_timespec(deadline_ns);

	pthread_mutex_lock(&thread->lock);
	while (!thread->queue.files.first && !thread->is_stopping && monotonic_ns() < deadline_ns)
		pthread_cond_timedwait(&thread->changed, &thread->lock, &deadline);
	struct window_file *file = window_queue_pop(&thread->queue);

	pthread_mutex_unlock(&thread->lock);
	return file;
}

bool window_thread_stop(struct window_thread *thread, uint64_t deadline_ns)
{
	if (!thread->is_running)
		return true;
	pthread_mutex_lock(&thread->lock);
	thread->is_stopping = true;
	pthread_cond_signal(&thread->changed);
	pthread_mutex_unlock(&thread->lock);

	// pthread_timedjoin_np() goes by CLOCK_REALTIME, which can be stepped.
	while (pthread_tryjoin_np(thread->id, NULL)) {
		if (monotonic_ns() >= deadline_ns)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = 2 * NS_PER_MS }, NULL);
	}
	thread->is_running = false;
	window_queue_free(&thread->queue);
	return true;
}
