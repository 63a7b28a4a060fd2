// Asks the kernel which sampled pages are still resident. No system call tells of those that were
// swapped out, reclaimed, or cut off their file.
#pragma once

#include "source/blocks.h"

// Leaves the blocks as they are if the process has ended, or may not be read.
void residence_check(struct block_space *space);
