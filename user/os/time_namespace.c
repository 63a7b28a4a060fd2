// A time namespace shifts the CLOCK_MONOTONIC that a process reads. It does not shift the times
// that BPF programs and perf records carry, which sonde compares with its own.
#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "os/small_file.h"

#define OFFSETS_PATH "/proc/self/timens_offsets"
#define OFFSET_LABEL "monotonic "

uint64_t monotonic_offset_ns;

// This runs before main(), and so before a worker loses the right to open files. A process with
// threads cannot change its time namespace, and the offset of a namespace in use is fixed.
__attribute__((constructor)) static void read_monotonic_offset(void)
{
	char text[256];
	int ret = small_file_read(OFFSETS_PATH, text, sizeof(text));
	const char *line = strstr(text, OFFSET_LABEL);

	// A kernel without time namespaces has no such file.
	if (ret && ret != -ENOENT)
		log_warning("cannot read " OFFSETS_PATH ": %s. If sonde is in a time namespace, "
			    "its stacks and names may be wrong.",
			    strerror(-ret));
	if (!line)
		return;
	char *rest;
	int64_t seconds = strtoll(line + strlen(OFFSET_LABEL), &rest, 10);

	monotonic_offset_ns = (uint64_t)seconds * NS_PER_SEC + strtoull(rest, NULL, 10);
}
