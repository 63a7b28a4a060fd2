#include "proc/root.h"

#include "base/file_identity.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/scope.h"
#include "proc/procfs.h"

struct root *root_open(struct hashmap *set, uint32_t pid)
{
	AUTO_CLOSE int fd = procfs_locate(pid, "root");
	struct file_status status;

	if (fd < 0 || !file_status_read(fd, &status))
		return NULL;
	uint64_t key = hash_u64(hash_u64(status.mount_id) ^ status.identity.inode);
	struct root *root = hashmap_get(set, key);

	if (!root) {
		AUTO_CLOSE int namespace_fd = procfs_locate(pid, "ns/mnt");
		struct file_status namespace = { 0 };

		file_status_read(namespace_fd, &namespace);
		root = NEW(struct root);
		*root = (struct root){
			take_fd(&fd), status.mount_id, namespace.identity.inode, key, 0, set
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
