// A perf map's name as a function.
#pragma once

#include "symbolize/names.h"

// Adds an address to `names`. V8's names are taken apart, so that a function has one name in all
// its tiers, and a file. Others stay as they are.
void jit_name_add(struct names *names, const char *raw);
