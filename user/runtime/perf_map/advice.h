// Why generated code has no names, and how to get them.
#pragma once

#include "runtime/perf_map/dump_file.h"
#include "runtime/runtime.h"

// The advice for a process without a map, by the runtime whose files it has mapped.
const struct runtime_module *jit_advice_for_runtime(const struct process *process);
const struct runtime_module *jit_advice(const struct map_file *file, const struct dump_file *dump,
					const struct runtime_module *for_runtime);
