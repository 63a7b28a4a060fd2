#include "proc/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/descriptors.h"
#include "os/own_vdso.h"
#include "os/safe_open.h"
#include "proc/memory_map.h"

#define MAX_LINGERING_FILES 256
#define MAX_FILE_RANGES 16
#define REOPEN_TIMEOUT_NS NS_PER_SEC

struct files {
	struct hashmap by_key;
	struct hashmap by_module;
	struct hashmap by_region;
	struct hashmap roots;
	struct list idle; // in the order of their release
	struct mapped_file *vdso;
	struct modules modules;
};

struct files *files_create(uint32_t max_module_id)
{
	struct files *files = NEW(struct files);

	files->modules.max_id = max_module_id;
	return files;
}

static void close_file(struct files *files, struct mapped_file *file)
{
	struct mapped_file *first = hashmap_remove(&files->by_module, file->module_id);
	struct mapped_file **link = &first;

	while (*link != file)
		link = &(*link)->twin;
	*link = file->twin;
	if (first)
		hashmap_put(&files->by_module, file->module_id, first);
	hashmap_remove(&files->by_key, file->key);
	if (hashmap_get(&files->by_region, file->region_key) == file)
		hashmap_remove(&files->by_region, file->region_key);
	modules_release(&files->modules, file->module_id);
	list_remove(&files->idle, &file->idle);
	close_fd(&file->fd);
	root_release(file->root);
	mapped_file_release(file->outer);
	VEC_FREE(&file->ranges);
	free(file->path);
	free(file);
}

void files_destroy(struct files *files)
{
	if (!files)
		return;
	mapped_file_release(files->vdso);
	while (files->idle.first)
		close_file(files, LIST_ITEM(files->idle.first, struct mapped_file, idle));
	hashmap_free(&files->by_key);
	hashmap_free(&files->by_module);
	hashmap_free(&files->by_region);
	hashmap_free(&files->roots);
	modules_free(&files->modules);
	free(files);
}

struct hashmap *files_roots(struct files *files)
{
	return &files->roots;
}

struct modules *files_modules(struct files *files)
{
	return &files->modules;
}

static void note_range(struct mapped_file *file, struct file_range added)
{
	uint64_t last_offset = added.file_offset + (added.end - added.start);

	VEC_FOREACH(range, &file->ranges) {
		if (range->file_offset <= added.file_offset &&
		    range->file_offset + (range->end - range->start) >= last_offset)
			return;
	}
	if (file->ranges.count < MAX_FILE_RANGES)
		VEC_PUSH(&file->ranges, added);
}

static void enter(struct files *files, struct mapped_file *file)
{
	hashmap_put(&files->by_key, file->key, file);
	file->twin = hashmap_put(&files->by_module, file->module_id, file);
}

// Each container's overlay is a device of its own, but shows the inode of the image's file. Its
// number, size and times to the nanosecond tell that from any other, so containers share one
// module.
static struct file_identity contents_of(const struct file_status *status, const struct root *root)
{
	struct file_identity identity = status->identity;

	if (root && root->is_image && status->mount_id == root->mount_id &&
	    identity.changed_ns % NS_PER_SEC)
		identity.device = 0;
	return identity;
}

static uint64_t key_of_region(const struct code_region *region, uint64_t mount_namespace)
{
	const uint64_t parts[] = { region->device, region->inode, mount_namespace,
				   hash_bytes(region->path, strlen(region->path)) };

	return hash_bytes(parts, sizeof(parts));
}

// Takes over `fd`, which may be an error. Gives NULL for an error that says nothing of the file.
static struct mapped_file *adopt(struct files *files, int fd, const struct code_region *region,
				 struct root *root, uint32_t tid)
{
	struct file_status status = { .identity.device = region->device,
				      .identity.inode = region->inode };
	AUTO_FREE char *path = locate_found_path(fd, region, root);

	if (error_is_shortage(fd))
		return NULL;
	if (fd >= 0 && !file_status_read(fd, &status)) {
		close(fd);
		fd = -EIO;
	}
	// Files that could not be found are told apart by their paths too.
	if (fd < 0)
		status.identity.modified_ns = hash_bytes(path, strlen(path));
	const uint64_t parts[] = { hash_bytes(&status.identity, sizeof(status.identity)),
				   hash_bytes(path, strlen(path)), status.mount_id,
				   root ? root->key : 0 };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct mapped_file *file = hashmap_get(&files->by_key, key);

	if (file) {
		close_fd(&fd);
		return mapped_file_hold(file);
	}
	struct file_identity contents = contents_of(&status, root);

	file = NEW(struct mapped_file);
	*file = (struct mapped_file){
		.module_id = modules_hold(&files->modules, &contents),
		.error = MIN(fd, 0),
		.fd = fd,
		.root = root_hold(root),
		.path = TAKE(path),
		.owner = files,
		.tid = tid,
		.place = { region->start, region->end, region->file_offset },
		.identity = status.identity,
		.key = key,
		.keeps_nothing_busy =
			root && root->is_on_host_mount && status.mount_id == root->mount_id,
		.users = 1,
	};
	if (region->inode && fd >= 0 && !descriptors_may_hold(fd, DESCRIPTOR_OF_FILE))
		close_fd(&file->fd);
	enter(files, file);
	// While the file is held, no other has its inode's number. That is not so where a device
	// stands for several, as in btrfs and some overlays, and there stat() gives another device.
	if (root && file->fd >= 0 && status.identity.device == region->device &&
	    status.identity.inode == region->inode) {
		file->region_key = key_of_region(region, root->mount_namespace);
		hashmap_put(&files->by_region, file->region_key, file);
	}
	return file;
}

struct mapped_file *files_open_known(struct files *files, const struct code_region *region,
				     uint64_t mount_namespace)
{
	struct mapped_file *file =
		hashmap_get(&files->by_region, key_of_region(region, mount_namespace));
	struct file_status status;

	if (!file || !mount_namespace || !file_status_read(file->fd, &status) ||
	    memcmp(&status.identity, &file->identity, sizeof(file->identity)) != 0)
		return NULL;
	note_range(file, (struct file_range){ region->start, region->end, region->file_offset });
	return mapped_file_hold(file);
}

struct mapped_file *files_open(struct files *files, const struct file_search *search)
{
	const struct code_region *region = search->region;
	struct mapped_file *file;

	if (region->inode) {
		int fd = locate_mapped_file(search);

		if (fd < 0 && search->is_cursory)
			return NULL;
		file = adopt(files, fd, region, search->root, search->tid);
	} else if (region->end <= UINT32_MAX) {
		// A 32-bit process has a vDSO of its own.
		file = adopt(files, -ENOEXEC, region, NULL, 0);
	} else {
		if (!files->vdso)
			files->vdso = adopt(files, own_vdso_open(), region, NULL, 0);
		file = files->vdso ? mapped_file_hold(files->vdso) : NULL;
	}
	if (file)
		note_range(file,
			   (struct file_range){ region->start, region->end, region->file_offset });
	return file;
}

static struct mapped_file *adopt_member(struct mapped_file *outer, uint64_t elf_start, uint64_t key)
{
	// No file has this device, and the outer file's id stands for its contents.
	const struct file_identity contents = { UINT64_MAX, outer->module_id, elf_start,
						outer->identity.modified_ns,
						outer->identity.changed_ns };
	struct mapped_file *member = NEW(struct mapped_file);

	*member = (struct mapped_file){
		.module_id = modules_hold(&outer->owner->modules, &contents),
		.root = root_hold(outer->root),
		.path = mem_printf("%s!%#" PRIx64, outer->path, elf_start),
		.format = FORMAT_ELF,
		.outer = mapped_file_hold(outer),
		.elf_start = elf_start,
		.owner = outer->owner,
		.fd = -1,
		.identity = outer->identity,
		.key = key,
		.users = 1,
	};
	enter(outer->owner, member);
	return member;
}

struct mapped_file *mapped_file_open_member(struct mapped_file *file, uint64_t elf_start,
					    struct file_range range)
{
	struct mapped_file *outer = file->outer ?: file;
	uint64_t key = hash_u64(elf_start) ^ outer->key;
	struct mapped_file *member = elf_start ? hashmap_get(&outer->owner->by_key, key) : outer;

	member = member ? mapped_file_hold(member) : adopt_member(outer, elf_start, key);
	note_range(member, range);
	return member;
}

enum file_format mapped_file_format(struct mapped_file *file, uint64_t timeout_ns)
{
	if (file->format != FORMAT_UNKNOWN || file->was_glanced_at)
		return file->format;
	AUTO_CLOSE int located = mapped_file_open(file);
	AUTO_CLOSE int fd = located < 0 ? located : safe_open_elf(located, timeout_ns);

	file->was_glanced_at = !error_is_shortage(fd);
	if (fd >= 0)
		file->format = FORMAT_ELF;
	else if (fd == -ENOEXEC || fd == -EINVAL)
		file->format = FORMAT_OTHER;
	return file->format;
}

struct mapped_file *files_find(const struct files *files, uint32_t module_id)
{
	return hashmap_get(&files->by_module, module_id);
}

struct mapped_file *mapped_file_hold(struct mapped_file *file)
{
	file->lingers = false;
	if (!file->users++)
		list_remove(&file->owner->idle, &file->idle);
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (file && !--file->users)
		list_append(&file->owner->idle, &file->idle);
}

// An inode that nothing holds may have been deleted, and its number given to another file. That has
// another size or time, and so is taken for one that was overwritten.
static int keep_if_same_inode(int fd, const struct mapped_file *file)
{
	struct file_status status;

	if (fd < 0 ||
	    (file_status_read(fd, &status) && status.identity.device == file->identity.device &&
	     status.identity.inode == file->identity.inode))
		return fd;
	close(fd);
	return -ESTALE;
}

static int locate_again(const struct mapped_file *file)
{
	int fd = -ENOENT;

	if (file->error)
		return file->error;
	if (file->fd >= 0) {
		fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
		return fd < 0 ? -errno : fd;
	}
	if (file->tid)
		fd = keep_if_same_inode(
			memory_map_locate(file->tid, file->place.start, file->place.end), file);
	if (fd < 0 && file->root)
		fd = keep_if_same_inode(safe_locate(file->root->fd, file->path, REOPEN_TIMEOUT_NS),
					file);
	return fd;
}

int mapped_file_open(const struct mapped_file *file)
{
	AUTO_CLOSE int fd = locate_again(file->outer ?: file);

	if (fd < 0 || !file->outer)
		return take_fd(&fd);
	return safe_open_elf_at(fd, file->elf_start, REOPEN_TIMEOUT_NS);
}

bool mapped_file_is_intact(const struct mapped_file *file, int fd)
{
	struct file_status status;

	return file_status_read(fd, &status) && status.identity.size == file->identity.size &&
	       status.identity.modified_ns == file->identity.modified_ns;
}

bool mapped_file_is_held_intact(const struct mapped_file *file)
{
	file = file->outer ?: file;
	return file->fd >= 0 && mapped_file_is_intact(file, file->fd);
}

// A deleted file that is held open keeps its room on the disk.
static bool may_linger(const struct mapped_file *file)
{
	struct file_status status;

	return file->keeps_nothing_busy && file_status_read(file->fd, &status) && status.link_count;
}

void files_close_idle(struct files *files, bool is_thorough,
		      void (*closing)(void *context, struct mapped_file *file, bool is_last),
		      void *context)
{
	size_t lingering = 0;

	for (struct list_link *link = files->idle.last, *earlier; link; link = earlier) {
		struct mapped_file *file = LIST_ITEM(link, struct mapped_file, idle);

		earlier = link->previous;
		if (file->lingers && !is_thorough)
			return;
		file->lingers = lingering < MAX_LINGERING_FILES && may_linger(file);
		if (file->lingers) {
			lingering++;
			continue;
		}
		closing(context, file, !file->twin && files_find(files, file->module_id) == file);
		if (!file->users)
			close_file(files, file);
	}
}
