// The state of the kernel's walk of one user stack.
#pragma once

#include "include/native_walk.h"
#include "include/rules.h"

struct walk {
	struct native_walk native;
	// The process's table.
	__u32 first_mapping;
	__u32 mapping_count;
	bool table_is_partial;
	struct table_mapping mapping; // the last one used
};
