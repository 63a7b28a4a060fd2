// All windows that the agent still has, on its disk or in its memory.
#pragma once

#include "format/presentation.h"
#include "store/stored_windows.h"
#include "store/window_queue.h"

// All zeros is an empty one.
struct kept_windows {
	struct window_queue in_memory;
	struct stored_windows all; // those in memory have no sequence number
};

// Lists those in memory and in the folder, which may be null. Fails with -ENODATA if there are
// none.
int kept_windows_list(struct kept_windows *kept, const char *folder, struct error *err);
void kept_windows_free(struct kept_windows *kept);
int kept_window_load(const struct kept_windows *kept, const struct window_name *name,
		     struct profile **out, struct error *err);
// Of its file; 0 if that is gone.
size_t kept_window_bytes(const struct kept_windows *kept, const struct window_name *name);
// Fills in the times and the cells. It reads only the start of each window.
void kept_windows_survey(const struct kept_windows *kept, struct page_store *out);
