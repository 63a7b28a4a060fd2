// What `sonde addr2line` prints.
#pragma once

#include "symbolize/names.h"

// To standard output. Returns whether every address has a name.
bool print_frames(const uint64_t *elf_addrs, const struct names *names, bool as_json);
