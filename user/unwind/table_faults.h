// Rows of unwind tables that their own instructions contradict. OCaml's compiler and runtime have
// them when they are built with frame pointers, and so has LuaJIT.
#pragma once

#include "unwind/code_flow.h"

// `row` is the code for which a table gives `rule`. Gives other rules where that cannot be right.
// A row that is not whole may begin in the middle of an instruction.
void table_faults_mend(struct decoder *decoder, const struct code_window *row,
		       const struct frame_rule *rule, bool is_whole, struct rule_sink sink);
