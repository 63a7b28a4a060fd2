// A thread that takes windows to a disk or a server, and its queue. Whoever submits a window never
// waits for the thread: when the queue is full, its oldest windows are dropped.
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "store/window_queue.h"

struct window_thread {
	pthread_t id;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct window_queue queue;
	_Atomic bool is_stopping;
	bool is_running;
};

int window_thread_start(struct window_thread *thread, size_t max_queue_bytes, void *(*run)(void *),
			void *argument, struct error *err);
// Takes the file over. Returns how many older ones were dropped.
size_t window_thread_submit(struct window_thread *thread, struct window_file *file);
// For the thread itself, which frees the file. Returns NULL at the deadline, or when the thread is
// stopping and the queue is empty.
struct window_file *window_thread_next(struct window_thread *thread, uint64_t deadline_ns);
// Asks the thread to empty its queue and end, and waits for that until the deadline. If this
// returns false the thread still runs, and nothing that it uses may be freed.
bool window_thread_stop(struct window_thread *thread, uint64_t deadline_ns);
