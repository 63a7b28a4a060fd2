// Reading back the folder in which `sonde agent` stores its windows.
#pragma once

#include "agent/time_range.h"
#include "profile/merge.h"

// Adds each window that meets the range, whole, and counts it. One that is damaged is left out with
// a warning. Fails, and says what times there are, if there is none.
int stored_windows_add(const char *path, struct time_range range, struct merger *merger,
		       size_t *count, struct error *err);
