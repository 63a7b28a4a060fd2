// Puts a script's frames in their place among the native ones.
#pragma once

#include "runtime/script/kind.h"

struct script_binary {
	const struct script_kind *kind;
	uint32_t module_id;
	bool is_examined; // `facts` is known
	struct script_facts facts;
};

// Each call of the evaluation function gets the script frames that it runs. Unless `keeps_native`,
// the interpreter's own frames go, but for those around the program as a whole. Returns whether the
// stack has got script frames. One that should have them and gets none ends with
// END_NO_SCRIPT_FRAMES.
bool script_merge(const struct script_binary *binary, bool keeps_native, struct sample *sample,
		  __u64 *frames);
