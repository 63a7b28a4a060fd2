// Taking parts of a profile by its timeline.
#pragma once

#include "profile/profile.h"

// Gives a profile that has no timeline one with a single cell, if it says when it was recorded.
// Returns whether it has one now.
bool profile_ensure_timeline(struct profile *profile);
// Keeps what lies in that half-open range, which must meet the timeline.
void profile_cut(struct profile *profile, int64_t since_ms, int64_t until_ms);
// Makes it stand for all of that range: its values grow by the factor, and it has one cell.
void profile_stretch(struct profile *profile, int64_t since_ms, int64_t until_ms, double factor);
// Keeps each span that weighs less than `least` by a chance in proportion to its weight, and gives
// it that weight. So every sum stays the same on average, and fewer samples are left.
void profile_thin(struct profile *profile, uint64_t least);
