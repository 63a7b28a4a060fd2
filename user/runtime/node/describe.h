// Making the table of names for one function in one tier, in a worker.
#pragma once

#include "runtime/vm/kind.h"

// See struct vm_kind.
bool node_describe(struct vm_target *target, struct vm_site site, struct vm_table *table);
