// The limit on open files. What a capture holds open for long leaves a reserve, so that outputs,
// workers and brief reads always find a descriptor.
#pragma once

#include <stdbool.h>

// Raises the soft limit to the hard one.
void descriptors_raise_limit(void);

enum descriptor_use {
	// It can be opened again later, unless it is deleted meanwhile.
	DESCRIPTOR_OF_FILE,
	// Many files are found through it, so it may take half of the reserve.
	DESCRIPTOR_OF_FOLDER,
};

// Whether a descriptor that was just opened may stay open.
bool descriptors_may_hold(int fd, enum descriptor_use use);
