// Packing or unpacking a profile takes several times its memory for a moment. Threads take turns
// at it, so that those moments do not add up. Nothing in a turn waits for a disk or a network.
#pragma once

#include <pthread.h>

#include "base/memory.h"

struct heavy_work {
	pthread_mutex_t lock;
};

static inline void heavy_work_begin(struct heavy_work *work)
{
	pthread_mutex_lock(&work->lock);
}

static inline void heavy_work_end(struct heavy_work *work)
{
	mem_give_back();
	pthread_mutex_unlock(&work->lock);
}
