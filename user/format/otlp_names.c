#include "format/otlp_names.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/service.h"

#define OWN_PREFIX "sonde."
#define ESCAPE_PREFIX OWN_PREFIX "label."

static const struct otlp_name names[] = {
	{ LABEL_SERVICE, OTLP_SERVICE, .is_of_resource = true },
	{ "host", "host.name", .is_of_resource = true },
	{ LABEL_PROCESS, "process.executable.name", .is_of_resource = true },
	{ "pid", "process.pid", .is_of_resource = true, .is_number = true },
	{ "cgroup", "process.linux.cgroup", .is_of_resource = true },
	{ "container_id", "container.id", .is_of_resource = true },
	{ "container", OTLP_CONTAINER, .is_of_resource = true },
	{ "image", OTLP_IMAGE, .is_of_resource = true },
	{ "pod", OTLP_POD, .is_of_resource = true },
	{ "namespace", "k8s.namespace.name", .is_of_resource = true },
	{ "thread", "thread.name", .is_of_resource = false },
	{ "tid", "thread.id", .is_number = true },
};

const struct otlp_name *otlp_name_of_label(const char *key)
{
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcmp(key, names[i].label))
			return &names[i];
	}
	return NULL;
}

const struct otlp_name *otlp_name_of_attribute(const char *key)
{
	if (!strcmp(key, OTLP_POD_CONTAINER))
		key = OTLP_CONTAINER;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcmp(key, names[i].attribute))
			return &names[i];
	}
	return NULL;
}

char *otlp_escape_key(const char *key, unsigned repeats)
{
	if (repeats || !*key || otlp_name_of_attribute(key) || !strcmp(key, OTLP_IMAGE_TAGS) ||
	    text_starts_with(key, OWN_PREFIX))
		return mem_printf(ESCAPE_PREFIX "%u.%s", repeats, key);
	return mem_strdup(key);
}

const char *otlp_unescape_key(const char *key)
{
	const char *dot = text_starts_with(key, ESCAPE_PREFIX)
				  ? strchr(key + strlen(ESCAPE_PREFIX), '.')
				  : NULL;

	return dot ? dot + 1 : key;
}
