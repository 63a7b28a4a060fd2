// A file for a worker to parse. The struct borrows everything that it points to.
#pragma once

#include <stdint.h>

struct binary {
	// Stands for the file's contents: workers and caches take equal ids for equal bytes.
	uint64_t id;
	// The ELF file begins at this descriptor's position, which is 0 for O_PATH. Negative if it
	// could not be found.
	int fd;
	int root_fd;	  // the root of the process that mapped it; negative if there is none
	const char *path; // inside that root, or a name in brackets such as "[vdso]"
};
