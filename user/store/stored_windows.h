// Reading the folder that `sonde agent --dir` writes.
#pragma once

#include "profile/merge.h"
#include "store/time_range.h"
#include "store/window_name.h"

// All zeros is an empty one.
struct stored_windows {
	const char *path;
	VEC(struct window_name) names; // by time
	struct time_range covered;
};

// `path` must outlive the list. Fails with -ENODATA if it has no window.
int stored_windows_list(const char *path, struct stored_windows *out, struct error *err);
// Sets `covered` too.
void stored_windows_sort(struct stored_windows *windows);
void stored_windows_free(struct stored_windows *windows);
// The caller frees it.
char *stored_window_path(const struct stored_windows *windows, const struct window_name *name);
int stored_window_load(const struct stored_windows *windows, const struct window_name *name,
		       struct profile **out, struct error *err);

// Leaves of a window what lies in the range, which it meets. One without a timeline stays whole,
// and gets one with a single cell.
void window_cut(struct profile *window, struct time_range range);
// Adds what lies in the range to the sum, and the number of those windows to `*count`. One that is
// damaged is left out with a warning. Fails with -ENODATA if that leaves none.
int stored_windows_add(const struct stored_windows *windows, struct time_range range,
		       struct merger *merger, size_t *count, struct error *err);
