// Code that is known by its bytes, because unwind tables omit it or describe it wrongly: where
// threads and contexts begin, and where signal handlers return to.
#pragma once

#include "elf/elf_file.h"
#include "unwind/frame_rule.h"

// Gives rules for those that touch the ELF addresses [start, end).
void signatures_find(const struct elf_file *file, uint64_t start, uint64_t end,
		     struct rule_sink sink);
