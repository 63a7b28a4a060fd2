// Puts a symbolizer's answers into a profile.
#pragma once

#include "profile/profile.h"
#include "symbolize/symbolizer.h"

// `locations` are of one file, or all of the kernel, and `names` answers for them in order.
// Gives them their lines, and their mappings the build ID and truthful `has_` flags; a file may
// come in several batches. Kernel locations arrive with NO_MAPPING and get their module's.
void apply_names(struct profile *profile, const uint32_t *locations, const struct names *names);
