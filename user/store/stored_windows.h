// Reading back the folder in which `sonde agent` stores its windows.
#pragma once

#include "profile/merge.h"
#include "store/time_range.h"

// Adds each window that overlaps the range, whole, and counts it. A damaged window is left out with
// a warning. If no window overlaps, the error says what times the folder covers.
int stored_windows_add(const char *path, struct time_range range, struct merger *merger,
		       size_t *count, struct error *err);
