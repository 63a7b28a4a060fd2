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

// machine.slice, or a slice in it.
static bool is_machine_slice(const char *name)
{
	return !strcmp(name, "machine.slice") ||
	       (text_starts_with(name, "machine-") && text_ends_with(name, ".slice"));
}

// nspawn moves a container into `payload` below its unit, and a virtual machine has no such
// cgroup. The unit is a service, or a scope from machined, or else NAME.scope. That last form has
// no mark of its own, so it counts only in the machines' slice.
static bool take_nspawn_unit(const char *slice, const char *unit, struct cgroup_container *out)
{
	AUTO_FREE char *copy = mem_strdup(unit);
	struct cgroup_container other;

	if (take_id(copy, &other))
		return false;
	// systemd puts an underscore before a name that could be a file of the kernel's:
	// _cpu.scope.
	return take_name(unit, "systemd-nspawn@", ".service", out) ||
	       take_name(unit, "machine-", ".scope", out) ||
	       (is_machine_slice(slice) && take_name(unit + (*unit == '_'), "", ".scope", out));
}

static bool take_component(const char *grandparent, const char *parent, char *component,
			   struct cgroup_container *out)
{
	if (!strcmp(component, "payload"))
		return take_nspawn_unit(grandparent, parent, out);
	if (!strcmp(parent, "lxc") || !strcmp(parent, "lxc.payload"))
		return take_name(component, "", "", out);
	return take_name(component, "lxc.payload.", "", out) || take_id(component, out);
}

bool cgroup_path_parse(const char *path, struct cgroup_container *out)
{
	const char *start = path;
	AUTO_FREE char *grandparent = mem_strdup("");
	AUTO_FREE char *parent = mem_strdup("");
	bool found = false;

	for (size_t length; *start; start += length) {
		start += strspn(start, "/");
		length = strcspn(start, "/");
		AUTO_FREE char *component = mem_printf("%.*s", (int)length, start);

		if (take_component(grandparent, parent, component, out)) {
			out->path_length = (size_t)(start - path) + length;
			found = true;
		}
		free(grandparent);
		grandparent = parent;
		parent = mem_printf("%.*s", (int)length, start);
	}
	return found;
}
