// libmicrohttpd and libcurl are optional: each is loaded only when its option is used.
#pragma once

#include <errno.h>

#include "base/error.h"

// A member that LOAD_OPTIONAL() can set.
#define DECLARE_FUNCTION(name) __typeof__(name) *name;
// For the parameters of what stands in for a library that the build did not find.
#define UNUSED __attribute__((unused))

// `option` has no dashes, here and below.
static inline int library_not_built_in(struct error *err, const char *option, const char *library)
{
	error_say(err, -ENOSYS, "--%s needs %s, and this sonde was built without it", option,
		  library);
	return error_remedy(err, -ENOSYS,
			    "Run `sudo packaging/setup.sh build`, and build without STATIC=1.");
}

static inline int library_not_installed(struct error *err, const char *option, const char *library,
					const char *package)
{
	error_say(err, -ELIBACC, "--%s needs %s, which cannot be loaded", option, library);
	return error_remedy(err, -ELIBACC, "Install it; Debian's package is %s.", package);
}
