// Naming a profile that was recorded earlier, or elsewhere, from this machine's files.
#pragma once

#include "profile/profile.h"
#include "symbolize/symbolizer.h"

// A location changes only if it then says more. Warns of each file that leaves some unnamed.
void name_later(struct profile *profile, const struct symbolizer_options *options);
