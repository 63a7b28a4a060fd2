#include "container/engines.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "container/host_files.h"

#define MAX_NAME_BYTES 512

static const char *const podman_lists[] = {
	"/var/lib/containers/storage/overlay-containers/containers.json",
	"/var/lib/containers/storage/overlay-containers/volatile-containers.json",
	"/var/lib/containers/storage/vfs-containers/containers.json",
	"/var/lib/containers/storage/vfs-containers/volatile-containers.json",
	"/run/containers/storage/overlay-containers/volatile-containers.json",
};

static const char *const containerd_states[] = {
	"/run/containerd/io.containerd.runtime.v2.task",
	"/run/k3s/containerd/io.containerd.runtime.v2.task",
	"/run/k0s/containerd/io.containerd.runtime.v2.task",
	"/var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task",
};

// Each of these files lists all containers, so it is read only when it has changed.
struct podman_list {
	uint64_t stamp;
	json_object *by_id;
};

struct host {
	struct host_root root;
	struct podman_list podman[ARRAY_LEN(podman_lists)];
};

struct engines {
	struct host hosts[2];
	size_t host_count;
};

void container_names_free(struct container_names *names)
{
	free(names->name);
	free(names->image);
	free(names->pod);
	free(names->namespace);
	*names = (struct container_names){ 0 };
}

static void add_host(struct engines *engines, const char *path)
{
	engines->hosts[engines->host_count++].root = (struct host_root){ mem_strdup(path), -1, 0 };
}

struct engines *engines_create(const char *host_root)
{
	struct engines *engines = NEW(struct engines);
	struct stat own;
	struct stat first;

	add_host(engines, host_root ? host_root : "/");
	if (!host_root && !stat("/", &own) && !stat("/proc/1/root", &first) &&
	    (own.st_dev != first.st_dev || own.st_ino != first.st_ino))
		add_host(engines, "/proc/1/root");
	return engines;
}

void engines_destroy(struct engines *engines)
{
	if (!engines)
		return;
	for (struct host *host = engines->hosts; host < engines->hosts + engines->host_count;
	     host++) {
		close_fd(&host->root.fd);
		free(host->root.path);
		for (size_t i = 0; i < ARRAY_LEN(podman_lists); i++)
			json_object_put(host->podman[i].by_id);
	}
	free(engines);
}

// The first source that knows a name is the one that counts.
static void offer(char **name, const char *text)
{
	if (!*name && text && *text)
		*name = mem_printf("%.*s", MAX_NAME_BYTES, text);
}

// For the labels of Docker and the annotations of the others.
static void take_annotations(json_object *annotations, struct container_names *names)
{
	const struct {
		const char *key;
		char **name;
	} keys[] = {
		{ "io.kubernetes.cri.container-name", &names->name },
		{ "io.kubernetes.cri.image-name", &names->image },
		{ "io.kubernetes.cri.sandbox-name", &names->pod },
		{ "io.kubernetes.cri.sandbox-namespace", &names->namespace },
		{ "io.kubernetes.container.name", &names->name },
		{ "io.kubernetes.cri-o.ImageName", &names->image },
		{ "io.kubernetes.pod.name", &names->pod },
		{ "io.kubernetes.pod.namespace", &names->namespace },
		{ "nerdctl/name", &names->name },
	};

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		offer(keys[i].name, json_text(annotations, keys[i].key));
}

static bool read_bundle(struct host *host, const char *path, struct container_names *names)
{
	AUTO_JSON json_object *config = host_read_json(&host->root, path);

	take_annotations(json_member(config, "annotations"), names);
	return config != NULL;
}

static bool read_docker(struct host *host, const char *id, struct container_names *names)
{
	AUTO_JSON json_object *daemon = host_read_json(&host->root, "/etc/docker/daemon.json");
	const char *const folders[] = { json_text(daemon, "data-root") ?: "/var/lib/docker",
					"/var/snap/docker/common/var-lib-docker" };

	for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
		AUTO_FREE char *path =
			mem_printf("%s/containers/%s/config.v2.json", folders[i], id);
		AUTO_JSON json_object *container = host_read_json(&host->root, path);
		json_object *config = json_member(container, "Config");
		const char *name = json_text(container, "Name");

		if (!container)
			continue;
		take_annotations(json_member(config, "Labels"), names);
		offer(&names->name, name ? name + (*name == '/') : NULL);
		offer(&names->image, json_text(config, "Image"));
		return true;
	}
	return false;
}

static bool read_containerd(struct host *host, const char *id, struct container_names *names)
{
	for (size_t i = 0; i < ARRAY_LEN(containerd_states); i++) {
		AUTO_CLOSEDIR DIR *spaces = host_open_folder(&host->root, containerd_states[i]);

		for (const struct dirent *space; spaces && (space = readdir(spaces));) {
			AUTO_FREE char *path = mem_printf("%s/%s/%s/config.json",
							  containerd_states[i], space->d_name, id);

			if (*space->d_name != '.' && read_bundle(host, path, names))
				return true;
		}
	}
	return false;
}

static void refresh_podman_list(struct host *host, const char *path, struct podman_list *list)
{
	uint64_t stamp = host_file_stamp(&host->root, path);

	if (stamp == list->stamp)
		return;
	AUTO_JSON json_object *all = host_read_json(&host->root, path);

	if (host->root.shortage)
		return;
	json_object_put(list->by_id);
	*list = (struct podman_list){ stamp, json_object_new_object() };
	for (size_t i = 0;
	     json_object_is_type(all, json_type_array) && i < json_object_array_length(all); i++) {
		json_object *entry = json_object_array_get_idx(all, i);

		if (json_text(entry, "id"))
			json_object_object_add(list->by_id, json_text(entry, "id"),
					       json_object_get(entry));
	}
}

// CRI-O and podman keep their containers in the same store.
static bool read_storage(struct host *host, const char *id, struct container_names *names)
{
	AUTO_FREE char *bundle = mem_printf(
		"/run/containers/storage/overlay-containers/%s/userdata/config.json", id);
	bool found = read_bundle(host, bundle, names);

	for (size_t i = 0; i < ARRAY_LEN(podman_lists) && !(names->name && names->image); i++) {
		refresh_podman_list(host, podman_lists[i], &host->podman[i]);
		json_object *entry = json_member(host->podman[i].by_id, id);
		json_object *listed = json_member(entry, "names");
		AUTO_JSON json_object *metadata =
			json_tokener_parse(json_text(entry, "metadata") ?: "");

		if (json_object_is_type(listed, json_type_array))
			offer(&names->name,
			      json_object_get_string(json_object_array_get_idx(listed, 0)));
		offer(&names->image, json_text(metadata, "image-name"));
		found |= entry != NULL;
	}
	return found;
}

// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log, whatever the engine.
static bool read_kubelet(struct host *host, const char *id, struct container_names *names)
{
	AUTO_CLOSEDIR DIR *logs = host_open_folder(&host->root, "/var/log/containers");
	AUTO_FREE char *ending = mem_printf("-%s.log", id);

	for (struct dirent *log; logs && (log = readdir(logs));) {
		char *rest = log->d_name;

		if (!text_ends_with(rest, ending))
			continue;
		rest[strlen(rest) - strlen(ending)] = '\0';
		offer(&names->pod, strsep(&rest, "_"));
		offer(&names->namespace, strsep(&rest, "_"));
		offer(&names->name, rest);
		return true;
	}
	return false;
}

int engines_find(struct engines *engines, const char *id, struct container_names *names)
{
	for (struct host *host = engines->hosts; host < engines->hosts + engines->host_count;
	     host++) {
		host->root.shortage = 0;
		bool found = read_docker(host, id, names) || read_containerd(host, id, names) ||
			     read_storage(host, id, names);

		if ((!names->name && read_kubelet(host, id, names)) || found || host->root.shortage)
			return host->root.shortage;
	}
	return 0;
}

int engines_find_task(struct engines *engines, const char *task, struct container_names *names)
{
	AUTO_FREE char *path = mem_printf("%s/%s/config.json", containerd_states[0], task);

	for (struct host *host = engines->hosts; host < engines->hosts + engines->host_count;
	     host++) {
		host->root.shortage = 0;
		if (read_bundle(host, path, names) || host->root.shortage)
			return host->root.shortage;
	}
	return -ENOENT;
}
