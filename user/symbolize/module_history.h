// Which modules the kernel has had, and where.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct loaded_module {
	char name[64];
	uint64_t start;
	uint64_t size;
	uint64_t gone_ns; // when it was first missed; 0 while it is loaded
};

// All zeros is an empty one.
struct module_history {
	VEC(struct loaded_module) modules;
	uint64_t updated_ns;
};

// `path` is /proc/modules. True if a module has come or gone since the last call.
bool module_history_update(struct module_history *history, const char *path);
void module_history_free(struct module_history *history);

// Whether `addr` lately belonged to a module that is gone, and so may be another's by now.
bool module_history_was_freed(const struct module_history *history, uint64_t addr);
