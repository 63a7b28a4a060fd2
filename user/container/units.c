#include "container/units.h"

#include <string.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#define SERVICE ".service"

char *unit_of_cgroup(const char *path)
{
	AUTO_FREE char *rest = mem_strdup(path);

	for (char *slash; (slash = strrchr(rest, '/')); *slash = '\0') {
		if (text_ends_with(slash + 1, SERVICE))
			return mem_strdup(slash + 1);
		// A user's manager is a service, and what it starts is not that service.
		if (text_ends_with(slash + 1, ".scope") || text_ends_with(slash + 1, ".slice"))
			break;
	}
	return NULL;
}

bool unit_has_cgroup(const char *name, const char *path)
{
	const char *own = text_basename(path);
	size_t length = strlen(name) - (text_ends_with(name, SERVICE) ? strlen(SERVICE) : 0);

	if (!strcmp(own, name))
		return strchr(name, '.');
	if (strncmp(own, name, length) != 0 || !text_ends_with(own, SERVICE) || !length)
		return false;
	return !strcmp(own + length, SERVICE) || own[length] == '@' || name[length - 1] == '@';
}
