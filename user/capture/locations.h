// A dictionary's locations: one for each frame, named a module at a time. A frame whose name may
// change, such as one in a kernel module, gets a new location in each window.
#pragma once

#include "capture/namer.h"
#include "profile/profile.h"
#include "runtime/runtimes.h"

// What is known of a location, besides what the profile has.
struct location_note {
	__u64 frame;
	// The first mapping of its module in the profile, or NO_MAPPING for a marker.
	uint32_t module_mapping;
	// Strings of the profile: where its symbols came from or why there are none, and what to
	// do.
	uint32_t origin;
	uint32_t remedy;
	bool is_named;
};

struct locations;

// All four must outlive it. Locations that the profile has already are markers.
struct locations *locations_create(struct profile *profile, struct files *files,
				   struct namer *namer, struct runtimes *runtimes);
void locations_destroy(struct locations *locations);

uint32_t locations_find(struct locations *locations, __u64 frame);
bool locations_have(const struct locations *locations, __u64 frame);
const struct location_note *locations_note(const struct locations *locations, uint32_t location);
// Any mapping of the module, or NO_MAPPING.
uint32_t locations_mapping_of(const struct locations *locations, uint32_t module_id);

// Names, at once, the language runtimes' frames whose names will not change.
void locations_name_runtime_frames(struct locations *locations);
// Both start naming the locations that have been found since the last call.
void locations_name_module(struct locations *locations, uint32_t module_id);
void locations_name_all(struct locations *locations);
// Starts naming all that the open window needs, and returns that window's number.
uint64_t locations_end_window(struct locations *locations);

// Whether names that this window or an earlier one asked for are still on their way.
bool locations_have_pending(const struct locations *locations, uint64_t window);
// Names those locations MODULE+0xADDRESS. Their real names still come if a later window needs them.
void locations_stop_waiting(struct locations *locations, uint64_t window);
