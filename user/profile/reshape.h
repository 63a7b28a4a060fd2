// Taking frames out of a profile's stacks. Every sample stays, with its values.
#pragma once

#include "profile/filter.h"

// Applies the filter's `show_from` and `prune_from`, then `hide` and `show`, then folds recursion.
void reshape_stacks(const struct filter *filter, struct profile *profile);
