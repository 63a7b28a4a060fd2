// Matches the source files of two builds that were made in different folders.
#pragma once

#include "profile/profile.h"

// Gives the source files of `profile` the paths that they have in `model`. A function that both
// have, in files of one name that only one of them has, shows which folder stands for which.
void checkouts_match(struct profile *profile, const struct profile *model);
