// When a download last advanced, going by the numbers that libdebuginfod reports.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct download_progress {
	long reported;
	bool has_answer;
	uint64_t advanced_ns; // at first, when the download began
};

// `total` is not above 0 until a server answers, and stays so if the answer has no length. Before
// the answer, `received` counts rounds of waiting, one at each call. A larger step is bytes.
static inline void download_progress_note(struct download_progress *progress, long received,
					  long total, uint64_t now_ns)
{
	if (total > 0 ? received != progress->reported : received - progress->reported > 1) {
		progress->has_answer = true;
		progress->advanced_ns = now_ns;
	}
	progress->reported = received;
}
