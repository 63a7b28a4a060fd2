// The folder in which libdebuginfod keeps its downloads. The library fetches nothing without it.
#pragma once

#include "base/error.h"

// Fails, naming the folder and a remedy, unless a file can be written there.
int download_cache_check(struct error *err);
