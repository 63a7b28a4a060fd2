// Failures that say nothing of the file that was asked for, so that it must be asked for again.
#pragma once

#include <errno.h>

// Gives `result` if it is the lack of a descriptor, of memory or of a thread, and otherwise 0.
static inline int shortage_in(int result)
{
	return result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -EAGAIN
		       ? result
		       : 0;
}
