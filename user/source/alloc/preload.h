// The file of the library that a launched command loads (see preloaded.c).
#pragma once

#include <stdint.h>

#include "base/error.h"

// On average, between two samples.
#define USUAL_PERIOD_BYTES 16384

// See struct event_kind.
int preload_write(uint32_t period, char **path, struct error *err);
