// Settles what a sampled mapping holds, where that may not be the code of a plain ELF file: a copy
// of a binary's code, an ELF file inside another file, or generated code. A worker does the
// reading.
#pragma once

#include "runtime/runtime.h"

#define CODE_WORKER_ROLE "code"

struct code_finder;

// It uses the host's thread, and is destroyed after that.
struct code_finder *code_finder_create(struct runtime_host *host);
void code_finder_destroy(struct code_finder *finder);

// The mapping's file has been opened. Returns 0 once the mapping is settled, and otherwise a
// request, which the host answers. Settling gives the address space a new version.
uint64_t code_finder_settle(struct code_finder *finder, struct process *process, uint32_t tid,
			    struct mapping *mapping);
// Whether its frames will stay as they are, as far as is known without reading its file.
bool code_finder_is_settled(const struct process *process, const struct mapping *mapping);

struct worker_usage code_finder_usage(const struct code_finder *finder);
void code_worker_main(int argc, char **argv);
