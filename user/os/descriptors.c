#include "os/descriptors.h"

#include <sys/resource.h>

#include "base/numbers.h"

void descriptors_raise_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

// The kernel gives the lowest number that is free. So if only low numbers are held, the high ones
// are always there for brief use, and nothing has to be counted.
bool descriptors_may_hold(int fd, enum descriptor_use use)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	rlim_t reserve = CLAMP(limit.rlim_cur / 4, 48, 512);

	return (rlim_t)fd + (use == DESCRIPTOR_OF_FOLDER ? reserve / 2 : reserve) < limit.rlim_cur;
}
