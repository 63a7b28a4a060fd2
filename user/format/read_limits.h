// What the readers accept. Each limit is far above real use, and keeps a small file from costing
// without bound.
#pragma once

#include "base/numbers.h"

#define MAX_FILE_SIZE (512 * MIB)
#define MAX_INFLATED_SIZE (512 * MIB)
#define MAX_DECODED_SIZE (2 * GIB) // memory for pprof's unpacked messages
#define MAX_STACK_DEPTH 65536	   // frames, inlined ones too
#define MAX_TOTAL_FRAMES 250000000 // in all stacks together
#define MAX_SAMPLE_TYPES 256
