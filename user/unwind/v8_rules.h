// Rules for the builtins that V8 embeds in Node and its like. They have no unwind tables, and they
// pop their own arguments, which code_flow_derive() would take for contradictions.
#pragma once

#include "elf/elf_file.h"
#include "unwind/code_flow.h"

// V8 keeps the frame pointer sound. So this gives rules only where a builtin has no frame, and a
// step along the frame pointer would skip its caller.
void v8_rules_derive(struct decoder *decoder, const struct code_window *window,
		     struct rule_sink sink);
