#include "proc/root.h"

#include "base/file_identity.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/scope.h"
#include "proc/procfs.h"

static uint64_t namespace_of(uint32_t pid, const char *entry)
{
	AUTO_CLOSE int fd = procfs_locate(pid, entry);
	struct file_status status = { 0 };

	file_status_read(fd, &status);
	return status.identity.inode;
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
			.fd = take_fd(&fd),
			.mount_id = status.mount_id,
			.mount_namespace = namespace_of(pid, "ns/mnt"),
			.is_image = procfs_mount_is_overlay(pid, status.mount_id) &&
				    namespace_of(pid, "ns/user") ==
					    namespace_of((uint32_t)getpid(), "ns/user"),
			.key = key,
			.set = set,
		};
		hashmap_put(set, key, root);
	}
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
