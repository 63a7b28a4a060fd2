// Time by container, for the summary of a capture.
#pragma once

#include "profile/profile.h"

// Prints nothing unless the profile has several containers.
void container_table_print(const struct profile *profile, size_t type, const char *weight_title);
