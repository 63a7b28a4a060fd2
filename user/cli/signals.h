// Signals, read from a descriptor in a command's own loop.
#pragma once

#include <signal.h>

#include "base/error.h"

// Blocks those that ask sonde to stop (SIGINT, SIGTERM and SIGHUP) and `others`, which end with 0.
// Call it before there are threads, which would get them. `before` may be null, or gets the old
// mask. Returns the signalfd, which does not block, or -errno.
int signals_catch(const int *others, sigset_t *before, struct error *err);
