#include "profile/service.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"

#define UNIT_SUFFIX ".service"

// The innermost of systemd's services in the path, without the instance of a template.
static char *unit_of(const char *cgroup)
{
	AUTO_FREE char *path = mem_strdup(cgroup);

	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
		const char *name = slash + 1;

		if (text_ends_with(name, UNIT_SUFFIX) && strcspn(name, "@."))
			return mem_printf(
				"%.*s",
				(int)MIN(strcspn(name, "@"), strlen(name) - strlen(UNIT_SUFFIX)),
				name);
	}
	return NULL;
}

bool stack_has_only_kernel_frames(const struct profile *profile, uint32_t stack)
{
	size_t depth;
	AUTO_FREE uint32_t *locations = profile_stack(profile, stack, &depth);

	return depth && profile->locations.items[locations[depth - 1]].address >> 63;
}

char *service_name(const struct profile *profile, uint32_t labels, bool is_kernel)
{
	const char *service = label_text(profile, labels, LABEL_SERVICE);
	const char *container = label_text(profile, labels, "container");
	const char *namespace = label_text(profile, labels, "namespace");
	const char *id = label_text(profile, labels, "container_id");
	const char *process = label_text(profile, labels, LABEL_PROCESS);

	if (*service)
		return mem_strdup(service);
	if (*container)
		return mem_printf("%s%s%s", namespace, *namespace ? "/" : "", container);
	if (*id)
		return mem_printf("%.12s", id);
	return unit_of(label_text(profile, labels, "cgroup"))
		       ?: mem_strdup(is_kernel	? "kernel"
				     : *process ? process
						: "other");
}
