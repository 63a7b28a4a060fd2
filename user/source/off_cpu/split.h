// The summary's account of where threads' time went.
#pragma once

#include "profile/profile.h"

// `type` is the index of the sample type that has the time.
void split_print(const struct profile *profile, size_t type);
// The same after a line with the two states, for a profile of waits alone.
void split_print_off_cpu(const struct profile *profile, size_t type);
