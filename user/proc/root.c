#include "proc/root.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/file_identity.h"
#include "proc/procfs.h"

// All zeros if the entry cannot be had.
static struct file_status status_of(uint32_t pid, const char *entry)
{
	AUTO_CLOSE int fd = procfs_locate(pid, entry);
	struct file_status status = { 0 };

	file_status_read(fd, &status);
	return status;
}

static uint64_t namespace_of(uint32_t pid, const char *entry)
{
	return status_of(pid, entry).identity.inode;
}

// systemd's sandboxing and containers give sonde a mount namespace of its own. Then the host's is
// that of process 1.
static void compare_with_host(struct root *root)
{
	const uint32_t pids[] = { (uint32_t)getpid(), 1 };

	for (size_t i = 0; i < ARRAY_LEN(pids) && !root->is_in_host_namespace; i++) {
		root->is_in_host_namespace =
			root->mount_namespace == namespace_of(pids[i], "ns/mnt");
		root->is_on_host_mount = root->is_in_host_namespace &&
					 root->mount_id == status_of(pids[i], "root").mount_id;
	}
}

// It leaves `mount_namespace` 0 if the process has ended, or no descriptor is to be had.
static void describe(struct root *root, uint32_t pid)
{
	uint64_t user_namespace = namespace_of(pid, "ns/user");

	root->mount_namespace = namespace_of(pid, "ns/mnt");
	root->is_image = user_namespace && procfs_mount_is_overlay(pid, root->mount_id) &&
			 user_namespace == namespace_of((uint32_t)getpid(), "ns/user");
	if (root->mount_namespace)
		compare_with_host(root);
}

struct root *root_open(struct hashmap *set, uint32_t pid)
{
	AUTO_CLOSE int fd = procfs_locate(pid, "root");
	struct file_status status;

	if (fd < 0 || !file_status_read(fd, &status))
		return NULL;
	uint64_t key = hash_u64(hash_u64(status.mount_id) ^ status.identity.inode);
	struct root *root = hashmap_get(set, key);

	if (!root) {
		root = NEW(struct root);
		*root = (struct root){
			.fd = take_fd(&fd), .mount_id = status.mount_id, .key = key, .set = set
		};
		hashmap_put(set, key, root);
	}
	if (!root->mount_namespace)
		describe(root, pid);
	return root_hold(root);
}

struct root *root_hold(struct root *root)
{
	if (root)
		root->users++;
	return root;
}

void root_release(struct root *root)
{
	if (!root || --root->users)
		return;
	hashmap_remove(root->set, root->key);
	close(root->fd);
	free(root);
}
