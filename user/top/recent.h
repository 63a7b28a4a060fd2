// The last minute of a capture, as one profile for each second.
#pragma once

#include "profile/view.h"

#define RECENT_SECONDS 60

struct profile_list {
	struct profile **items; // laid out as a VEC; the oldest first
	size_t count;
	size_t capacity;
};

// All zeros is an empty one.
struct recent {
	struct profile_list shown;
	struct profile_list held; // came during a pause
	bool is_paused;
	size_t type_turns; // how many sample types the one on show comes after the default
};

// Takes the profile over.
void recent_add(struct recent *recent, struct profile *profile);
void recent_set_paused(struct recent *recent, bool is_paused);
// Forgets them all.
void recent_clear(struct recent *recent);

// Both cover the newest `seconds` that are shown. The sum is NULL if there are none.
void recent_view(const struct recent *recent, size_t seconds, struct view *view);
struct profile *recent_sum(const struct recent *recent, size_t seconds);
