// The samples of one stretch of time, as counts of a dictionary's ids.
#pragma once

#include "capture/dictionary.h"
#include "capture/result.h"
#include "source/source.h"

struct window_key {
	struct profile_sample ids; // of the dictionary
	uint32_t source;
};

struct window_value {
	uint64_t count;
	uint64_t weight;
};

struct window {
	struct dictionary *dictionary; // which it holds
	struct pool keys;
	VEC(struct window_value) values; // for each key
	struct timeline timeline;	 // of the keys; it has no end while the window is open
	struct sample_totals counts;
	struct sample_totals weights;
	uint64_t start_ns;
	int64_t start_since_1970_ns;

	// These are set when it closes.
	uint64_t end_ns;
	uint64_t number;	 // among its dictionary's windows
	uint32_t main_module_id; // or 0
	size_t bytes;		 // with what it has added to the dictionary
	bool stops_waiting;	 // for names
};

// Makes a profile of a window that is closed. `sources` ends in a null. A frame whose name is still
// on its way appears as MODULE+0xADDRESS.
struct capture_result *window_make_result(const struct window *window,
					  const struct source_ops *const *sources,
					  uint64_t period_ns);
