// Puts Python's frames in their place among the native ones.
#pragma once

#include "runtime/python_probe.h"
#include "runtime/stack.h"

struct python_binary {
	uint32_t module_id;
	struct python_facts facts;
};

// Each call of the evaluation function gets the Python frames that it runs. Unless `keeps_native`,
// the interpreter's own frames go, but for those around the program as a whole.
void python_merge(const struct python_binary *binary, bool keeps_native, struct mixed_stack *stack);
