#include "container/cgroup_path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"

// `ID`, or that after `docker-`, `libpod-`, `…:cri-containerd:` and the like, with any `.scope`.
static bool take_id(char *component, struct cgroup_container *out)
{
	if (text_ends_with(component, ".scope"))
		component[strlen(component) - strlen(".scope")] = '\0';
	size_t length = strlen(component);

	if (length < CONTAINER_ID_DIGITS || strstr(component, "conmon-"))
		return false;
	const char *id = component + length - CONTAINER_ID_DIGITS;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_DIGITS ||
	    (id > component && !strchr("-:", id[-1])))
		return false;
	snprintf(out->id, sizeof(out->id), "%s", id);
	out->is_named_by_id = false;
	return true;
}

// systemd writes a dash and other bytes in a unit's name as \xNN.
static void unescape_unit(char *text)
{
	char *out = text;

	for (; *text; text++) {
		if (text_starts_with(text, "\\x") && strspn(text + 2, HEX_DIGITS) >= 2) {
			*out++ = (char)strtoul((char[]){ text[2], text[3], '\0' }, NULL, 16);
			text += 3;
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
}

static bool take_name(const char *component, const char *prefix, const char *suffix,
		      struct cgroup_container *out)
{
	size_t length = strlen(component);
	size_t affixes = strlen(prefix) + strlen(suffix);

	if (length <= affixes || !text_starts_with(component, prefix) ||
	    !text_ends_with(component, suffix))
		return false;
	snprintf(out->id, sizeof(out->id), "%.*s", (int)(length - affixes),
		 component + strlen(prefix));
	if (*suffix)
		unescape_unit(out->id);
	out->is_named_by_id = true;
	return true;
}

static bool take_component(const char *parent, char *component, struct cgroup_container *out)
{
	if (!strcmp(component, "payload"))
		return take_name(parent, "systemd-nspawn@", ".service", out) ||
		       take_name(parent, "machine-", ".scope", out);
	if (!strcmp(parent, "lxc") || !strcmp(parent, "lxc.payload"))
		return take_name(component, "", "", out);
	return take_name(component, "lxc.payload.", "", out) || take_id(component, out);
}

bool cgroup_path_parse(const char *path, struct cgroup_container *out)
{
	const char *start = path;
	AUTO_FREE char *parent = mem_strdup("");
	bool found = false;

	for (size_t length; *start; start += length) {
		start += strspn(start, "/");
		length = strcspn(start, "/");
		AUTO_FREE char *component = mem_printf("%.*s", (int)length, start);

		if (take_component(parent, component, out)) {
			out->path_length = (size_t)(start - path) + length;
			found = true;
		}
		free(parent);
		parent = mem_printf("%.*s", (int)length, start);
	}
	return found;
}
