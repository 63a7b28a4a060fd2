// The processes that -p names: checking that they exist, and noticing when all have ended.
#pragma once

#include <stdbool.h>

#include "cli/arguments.h"

struct watched {
	int epoll_fd; // readable when one has ended; negative if none is watched
	VEC(int) fds;
	size_t running;
};

int watched_open(struct watched *watched, const struct number_list *pids, struct error *err);
void watched_close(struct watched *watched);
// False if none was watched.
bool watched_have_ended(struct watched *watched);
