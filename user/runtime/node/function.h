// The name, the file and the first line of a JavaScript function, read in a worker.
#pragma once

#include "runtime/node/heap.h"

// Adds the function of that SharedFunctionInfo to the table. Returns its script, or 0 if it cannot
// be read.
__u64 node_function_add(struct node_heap *heap, __u64 shared, struct vm_table *table);
