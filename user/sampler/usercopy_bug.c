#include "sampler/usercopy_bug.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "os/small_file.h"

#define EL9_BASE "5.14.0-"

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
	const char *number = last + strlen(prefix);
	size_t digits = strspn(number, "0123456789");
	// A package's version may start with an epoch, as in 1:6.1.63-1.
	struct version stated = parse_version(number[digits] == ':' ? number + digits + 1 : number);

	if (stated.major == version->major && stated.minor == version->minor &&
	    stated.patch > version->patch)
		*version = stated;
}

// Red Hat's 5.14.0-BUILD.UPDATE.el9 took the faulty check after RHEL 9.2. The fix is in 9.3 from
// update 24, and in 9.4. CentOS Stream's builds between 9.2 and 9.4 all count as affected.
static bool is_affected_el9(const char *release)
{
	enum {
		BUILD_OF_9_2 = 284,
		BUILD_OF_9_3 = 362,
		FIXED_UPDATE = 24,
		BUILD_OF_9_4 = 427
	};

	if (!text_starts_with(release, EL9_BASE) || !strstr(release, ".el9"))
		return false;
	struct version build = parse_version(release + strlen(EL9_BASE));

	if (build.major == BUILD_OF_9_3)
		return build.minor < FIXED_UPDATE;
	return build.major > BUILD_OF_9_2 && build.major < BUILD_OF_9_4;
}

bool usercopy_can_deadlock(const struct kernel_identity *kernel)
{
	struct version version = parse_version(kernel->release);

	refine(&version, kernel->version, "Debian ");
	refine(&version, kernel->signature, " ");
	if (version.major == 5)
		return version.minor == 19 || is_affected_el9(kernel->release);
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

	if (!strncmp(names.release, "2.6.", 4)) {
		if (small_file_read("/proc/sys/kernel/osrelease", release, sizeof(release)))
			return true;
		kernel.release = release;
	}
	return usercopy_can_deadlock(&kernel);
}
