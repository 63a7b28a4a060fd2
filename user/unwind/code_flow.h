// Rules for code that has no unwind tables, worked out from its instructions.
#pragma once

#include "unwind/frame_rule.h"
#include "unwind/instruction.h"

struct code_window {
	const uint8_t *bytes;
	size_t size;
	uint64_t elf_addr;
	uint64_t entry_point; // the file's, or 0
};

// Gives no rule where it is in doubt.
void code_flow_derive(struct decoder *decoder, const struct code_window *window,
		      struct rule_sink sink);
