// Reading a profile that the user names.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// "-" is standard input. The error names the file.
int profile_load(const char *path, struct profile **out, struct error *err);
