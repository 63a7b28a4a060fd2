// Finds where functions begin and end, and decodes them with Capstone. Only a worker uses it.
#pragma once

#include "symbolize/instructions.h"
#include "symbolize/sources.h"

// Before the sandbox is entered, in which no library can be loaded.
void disassembler_load_library(void);
// Appends what instructions_parse() takes.
int disassembler_run(const struct sources *sources, const struct code_point *points, size_t count,
		     struct buffer *reply, struct error *err);
