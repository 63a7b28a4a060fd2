#include "sampler/usercopy_bug.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/small_file.h"

struct version {
	unsigned long major;
	unsigned long minor;
	unsigned long patch;
};

static struct version parse_version(const char *text)
{
	struct version version = { 0 };
	char *end;

	version.major = strtoul(text, &end, 10);
	if (*end == '.')
		version.minor = strtoul(end + 1, &end, 10);
	if (*end == '.')
		version.patch = strtoul(end + 1, &end, 10);
	return version;
}

// The version that follows the last `prefix` in `text`, if it is of the same series, is the truth.
static void refine(struct version *version, const char *text, const char *prefix)
{
	const char *last = NULL;

	for (const char *found = text; (found = strstr(found, prefix)); found++)
		last = found;
	if (!last)
		return;
	struct version stated = parse_version(last + strlen(prefix));

	if (stated.major == version->major && stated.minor == version->minor &&
	    stated.patch > version->patch)
		*version = stated;
}

bool usercopy_can_deadlock(const struct kernel_identity *kernel)
{
	struct version version = parse_version(kernel->release);

	refine(&version, kernel->version, "Debian ");
	refine(&version, kernel->signature, " ");
	if (version.major == 5)
		return version.minor == 19;
	if (version.major != 6)
		return false;
	return version.minor == 0 || (version.minor == 1 && version.patch < 36) ||
	       version.minor == 2 || (version.minor == 3 && version.patch < 10);
}

bool usercopy_can_deadlock_here(void)
{
	struct utsname names;
	char signature[256];

	if (uname(&names))
		return true;
	small_file_read("/proc/version_signature", signature, sizeof(signature));
	struct kernel_identity kernel = { names.release, names.version, signature };

	// `setarch --uname-2.6` disguises the release, and this file is not disguised.
	char release[sizeof(names.release)];

	if (!strncmp(names.release, "2.6.", 4) &&
	    !small_file_read("/proc/sys/kernel/osrelease", release, sizeof(release)))
		kernel.release = release;
	return usercopy_can_deadlock(&kernel);
}
