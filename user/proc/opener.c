#include "proc/opener.h"

#include <unistd.h>

#include "os/descriptors.h"
#include "proc/procfs.h"

#define MAX_ANCESTORS_ASKED 8

static struct root *keep_if_related(struct root *root, const struct process *process)
{
	if (root && root->mount_namespace == process->files.mount_namespace)
		return root;
	root_release(root);
	return NULL;
}

// For a process that is gone: that of an ancestor or of any process in its mount namespace, or
// else our own. A file found under it must still have the right inode.
static struct root *guess_root(const struct opener *opener, const struct process *process)
{
	struct hashmap *roots = files_roots(opener->files);
	const struct process *ancestor = process;
	struct root *root = NULL;

	for (int asked = 0; ancestor && !root && asked < MAX_ANCESTORS_ASKED; asked++) {
		root = keep_if_related(root_open(roots, ancestor->parent_pid), process);
		ancestor = hashmap_get(opener->processes, ancestor->parent_pid);
		if (!root && ancestor)
			root = keep_if_related(root_hold(ancestor->files.root), process);
	}
	root = root ?: keep_if_related(root_open(roots, (uint32_t)getpid()), process);
	for (struct hashmap_entry *entry = NULL; !root && (entry = hashmap_next(roots, entry));)
		root = keep_if_related(root_hold(entry->value), process);
	return root ?: root_open(roots, (uint32_t)getpid());
}

// Without a root, its files are found for as long as the process has them mapped.
static struct root *keep_if_room(struct root *root)
{
	if (!root || descriptors_may_hold(root->fd, DESCRIPTOR_OF_FOLDER))
		return root;
	root_release(root);
	return NULL;
}

// Leaves `live_tid` 0 if the process is gone.
static void open_root(const struct opener *opener, struct process *process, uint32_t tid)
{
	struct hashmap *roots = files_roots(opener->files);
	struct root *root = tid ? root_open(roots, tid) : NULL;

	if (!root && (tid = procfs_find_live_thread(process->pid)))
		root = root_open(roots, tid);
	process->files.has_looked = true;
	process->files.live_tid = root ? tid : 0;
	if (root || !process->files.root) {
		root_release(process->files.root);
		process->files.root = keep_if_room(root ?: guess_root(opener, process));
	}
}

// What a fork inherited was mapped under its parent's root, which the child may since have left.
static struct root *root_of_mapper(const struct opener *opener, const struct process *process,
				   const struct mapping_source *source)
{
	const struct process *mapper = process;

	for (int asked = 0; mapper && mapper->is_fork && source->mapped_ns < mapper->started_ns &&
			    asked < MAX_ANCESTORS_ASKED;
	     asked++)
		mapper = hashmap_get(opener->processes, mapper->parent_pid);
	struct root *root = mapper ? root_hold(mapper->files.root) : NULL;

	if (!root && mapper)
		root = keep_if_room(root_open(files_roots(opener->files), mapper->pid));
	return root ?: root_hold(process->files.root);
}

// Forks share a source, and one that is still running may succeed where one that was gone failed.
static bool needs_opening(const struct mapping_source *source, const struct process *process,
			  bool is_cursory)
{
	if (!source || (source->file && !source->file->error))
		return false;
	return source->tried_pid != process->pid || (!source->file && !is_cursory);
}

static void set_file(struct process *process, struct mapping_source *source,
		     struct mapped_file *file)
{
	mapped_file_release(source->file);
	source->file = file;
	process->files.opened++;
}

// Each look into /proc wakes another thread, and a program that is run again and again needs none.
static bool open_known(const struct opener *opener, struct process *process,
		       struct mapping_source *source)
{
	struct mapped_file *file =
		files_open_known(opener->files, &source->region, process->files.mount_namespace);

	if (!file)
		return false;
	process->files.root = process->files.root ?: root_hold(file->root);
	set_file(process, source, file);
	return true;
}

void opener_open_file(const struct opener *opener, struct process *process, uint32_t tid,
		      struct mapping_source *source, bool is_cursory)
{
	if (!needs_opening(source, process, is_cursory) || open_known(opener, process, source))
		return;
	// The vDSO is in no root.
	if (source->region.inode && (!process->files.root || !process->files.has_looked ||
				     (process->files.live_tid && process->files.live_tid != tid)))
		open_root(opener, process, tid);
	source->tried_pid = process->pid;
	if (source->file && !process->files.live_tid)
		return;
	struct root *root = source->region.inode ? root_of_mapper(opener, process, source) : NULL;
	const struct file_search search = {
		.region = &source->region,
		.mapped_ns = source->mapped_ns,
		.tid = process->files.live_tid,
		.root = root,
		.is_cursory = is_cursory,
		.root_is_foreign = root && root->mount_namespace != process->files.mount_namespace,
	};
	struct mapped_file *file = files_open(opener->files, &search);

	if (file)
		set_file(process, source, file);
	root_release(root);
}
