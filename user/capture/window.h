// The samples of one stretch of time, as counts of a dictionary's ids.
#pragma once

#include "capture/dictionary.h"
#include "capture/result.h"
#include "source/events.h"

struct window_key {
	struct profile_sample ids; // of the dictionary
	uint16_t source;
	uint16_t is_in_use;
};

struct window {
	struct dictionary *dictionary; // which it holds
	struct pool keys;
	VEC(struct sample_value) values; // for each key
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

// Makes a profile of a window that is closed. A frame whose name is still
// on its way appears as MODULE+0xADDRESS.
struct capture_result *window_make_result(const struct window *window,
					  const struct event_list *events, uint64_t period_ns);
