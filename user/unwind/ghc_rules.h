// Rules for the code that GHC compiles from Haskell, on x86-64.
#pragma once

#include "unwind/code_flow.h"

// For code that has no unwind tables.
bool ghc_rules_apply_to(const struct code_window *window);
void ghc_rules_derive(struct decoder *decoder, const struct code_window *window,
		      struct rule_sink sink);
// Whether a table's rule follows Haskell's own stack, as those from `ghc -g` do.
bool ghc_rule_is_for_own_stack(const struct frame_rule *rule);
