// The name and the lines of Ruby's code.
#pragma once

#include "runtime/script/codes.h"

// As Ruby 3.4's backtraces have it: `block in Cart#total`. The caller frees it.
char *ruby_code_name(const struct script_code *code);
// 0 if it is not known.
uint32_t ruby_code_line(const struct script_code *code, uint32_t position);
