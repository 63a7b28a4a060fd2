// systemd's units, as the paths of cgroups show them.
#pragma once

#include <stdbool.h>

// The service that a cgroup is, or is a part of, such as "nginx.service". NULL if it is none's. The
// caller frees it.
char *unit_of_cgroup(const char *path);
// Whether the cgroup is that unit's own. The name may lack ".service", and a template's instance.
bool unit_has_cgroup(const char *name, const char *path);
