// Removes frames that are only a compiler's plumbing.
#pragma once

#include "profile/profile.h"

// Goes by function names, so it follows naming. Stacks that became equal are merged.
void profile_prune(struct profile *profile);
