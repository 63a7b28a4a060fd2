// Some kernels check each copy from user memory under a lock that the sampling interrupt may have
// interrupted, which freezes the host. Probing for that would be the harm itself, so this is the
// one feature that sonde judges by version.
#pragma once

#include <stdbool.h>

struct kernel_identity {
	const char *release;   // `uname -r`
	const char *version;   // `uname -v`, where Debian gives the patch level
	const char *signature; // /proc/version_signature, where Ubuntu does; may be ""
};

bool usercopy_can_deadlock(const struct kernel_identity *kernel);
bool usercopy_can_deadlock_here(void);
