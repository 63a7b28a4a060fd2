// The names of containers, from the files in which their engines keep them.
#pragma once

// Each is allocated, or null if it is not known.
struct container_names {
	char *name;
	char *image;
	char *pod;
	char *namespace;
};

void container_names_free(struct container_names *names);

struct engines;

// `host_root` is where the host's files are, or null to try / and then that of process 1.
struct engines *engines_create(const char *host_root);
void engines_destroy(struct engines *engines);

// Both fail if a shortage (see shortage_in()) may have hidden a name.

// `id` is 64 hexadecimal digits. Names that are there already are kept.
int engines_find(struct engines *engines, const char *id, struct container_names *names);
// -ENOENT unless containerd runs NAMESPACE/ID, where the id is whatever its user chose.
int engines_find_task(struct engines *engines, const char *task, struct container_names *names);
