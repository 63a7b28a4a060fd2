#include "agent/courier.h"

#include "base/clock.h"
#include "os/thread.h"

int courier_start(struct courier *courier, size_t max_waiting_bytes, void *(*run)(void *),
		  void *argument, struct error *err)
{
	pthread_mutex_init(&courier->lock, NULL);
	condition_init(&courier->changed);
	courier->waiting.max_bytes = max_waiting_bytes;
	int ret = thread_start(&courier->thread, run, argument);

	courier->is_running = !ret;
	return ret ? error_set(err, ret, "start a thread") : 0;
}

size_t courier_give(struct courier *courier, const struct window_file *file)
{
	struct window_file *copy = window_file_copy(file);

	pthread_mutex_lock(&courier->lock);
	size_t dropped = window_queue_push(&courier->waiting, copy);

	pthread_cond_signal(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
	return dropped;
}

struct window_file *courier_take(struct courier *courier, uint64_t deadline_ns)
{
	struct timespec deadline = ns_timespec(deadline_ns);

	pthread_mutex_lock(&courier->lock);
	while (!courier->waiting.count && !courier->is_dismissed && monotonic_ns() < deadline_ns)
		pthread_cond_timedwait(&courier->changed, &courier->lock, &deadline);
	struct window_file *file = window_queue_pop(&courier->waiting);

	pthread_mutex_unlock(&courier->lock);
	return file;
}

bool courier_dismiss(struct courier *courier, uint64_t deadline_ns)
{
	if (!courier->is_running)
		return true;
	pthread_mutex_lock(&courier->lock);
	courier->is_dismissed = true;
	pthread_cond_signal(&courier->changed);
	pthread_mutex_unlock(&courier->lock);

	// A timed join would go by the clock that can be stepped.
	while (pthread_tryjoin_np(courier->thread, NULL)) {
		if (monotonic_ns() >= deadline_ns)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = 2 * NS_PER_MS }, NULL);
	}
	courier->is_running = false;
	window_queue_free(&courier->waiting);
	return true;
}
