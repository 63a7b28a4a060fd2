// Making the table of names for one piece of a JVM's code, in a worker.
#pragma once

#include "runtime/vm/kind.h"

// See struct vm_kind.
bool jvm_describe(struct vm_target *process, struct vm_site site, struct vm_table *table);
