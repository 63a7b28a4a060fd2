// Keeping what is known of processes within a budget, on a host where thousands of them sleep.
#pragma once

#include "proc/image.h"

// `images` has each pid's latest. While their mappings take more than `max_bytes`, those that have
// been idle longest lose them, to be listed again when next sampled. Every sample from before
// `before_ns` has been seen.
void idle_images_shed(const struct hashmap *images, size_t max_bytes, uint64_t before_ns,
		      void (*drop_table)(void *context, uint32_t pid), void *context);
