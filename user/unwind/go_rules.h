// Rules for Go's own code, from the frame sizes in its function table.
#pragma once

#include "elf/go_table.h"
#include "unwind/frame_rule.h"

// As cfi_find().
bool go_rules_find(const struct go_table *table, const struct elf_file *file, uint64_t elf_addr,
		   struct frame_rule *rule, uint64_t *end);
