// Matches the source files of two builds, which may have been made in different folders.
#pragma once

#include "profile/profile.h"

// Gives the source files of `profile` the paths that they have in `model`. A function that both
// have, in files of one name that only one of them has, shows which folder stands for which.
// A function that has moved within its file gets the line numbers that it has in `model`.
void checkouts_match(struct profile *profile, const struct profile *model);
