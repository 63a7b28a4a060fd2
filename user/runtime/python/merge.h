// Puts Python's frames in their place among the native ones.
#pragma once

#include "runtime/python/probe.h"
#include "runtime/runtime.h"

struct python_binary {
	uint32_t module_id;
	bool is_examined; // `facts` is known
	struct python_facts facts;
};

// Each call of the evaluation function gets the Python frames that it runs. Unless `keeps_native`,
// the interpreter's own frames go, but for those around the program as a whole. A stack that
// should have Python frames and gets none ends with END_NO_SCRIPT_FRAMES.
void python_merge(const struct python_binary *binary, bool keeps_native, struct sample *sample,
		  __u64 *frames);
