// Capstone has megabytes of relocations, so only the process that needs it loads it.
#pragma once

#include <capstone/capstone.h>

#include "os/optional_library.h"

// As LOAD_OPTIONAL().
#ifdef SONDE_STATIC
#define LOAD_CAPSTONE(table, name) (((table).name = name) != NULL)
#else
#define CAPSTONE_QUOTED(text) #text
#define CAPSTONE_LIBRARY(version) "libcapstone.so." CAPSTONE_QUOTED(version)
#define LOAD_CAPSTONE(table, name) LOAD_OPTIONAL(table, CAPSTONE_LIBRARY(CS_API_MAJOR), name)
#endif
