// Whom to blame for a call that a process holds up (see os/timed_call.h).
#pragma once

#include "os/timed_call.h"

// `what` tells apart the things of one process that can stall. Processes of one user in one cgroup
// have one owner, so forking does not get them more of the threads.
struct stall blame_process(uint32_t tid, const char *what);
