// Rows of unwind tables that their own instructions contradict. OCaml's compiler and runtime have
// them when they are built with frame pointers.
#pragma once

#include "unwind/code_flow.h"

// `row` is the code for which a table gives `rule`. Gives other rules where that cannot be right.
void table_faults_mend(struct decoder *decoder, const struct code_window *row,
		       const struct frame_rule *rule, struct rule_sink sink);
