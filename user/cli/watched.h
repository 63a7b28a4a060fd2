// The processes that -p names: checking that they exist, and noticing when all have ended.
#pragma once

#include <stdbool.h>

#include "cli/capture_arguments.h"

struct watched {
	int epoll_fd; // readable when one has ended; negative if none is watched
	VEC(int) fds;
	size_t running;
	bool has_other_targets;
};

int watched_open(struct watched *watched, const struct capture_arguments *arguments,
		 struct error *err);
void watched_close(struct watched *watched);
// Whether nothing is left to sample. Never with other targets, to which processes may yet come.
bool watched_have_ended(struct watched *watched);
