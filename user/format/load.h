// Reading a profile that the user names.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// "-" is standard input. The error names the file. The first takes pprof; the second every
// format that sonde reads, and tells them apart by what is in the file. Each may be gzipped.
int profile_load(const char *path, struct profile **out, struct error *err);
int profile_load_any(const char *path, struct profile **out, struct error *err);
