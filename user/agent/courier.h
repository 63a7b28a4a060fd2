// A thread that takes windows somewhere slow. Whoever hands them over never waits for it.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "agent/window_queue.h"
#include "base/error.h"

struct courier {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct window_queue waiting;
	_Atomic bool is_dismissed;
	bool is_running;
};

int courier_start(struct courier *courier, size_t max_waiting_bytes, void *(*run)(void *),
		  void *argument, struct error *err);
// Copies the file. Returns how many older ones had to go.
size_t courier_give(struct courier *courier, const struct window_file *file);
// For the thread. NULL at the deadline, or when it is dismissed and none is left.
struct window_file *courier_take(struct courier *courier, uint64_t deadline_ns);
// Asks the thread to finish what it has, and waits until the deadline for it to end. After false,
// nothing that the thread uses may be freed.
bool courier_dismiss(struct courier *courier, uint64_t deadline_ns);
