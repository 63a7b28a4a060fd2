// A gigabyte is a few hundred thousand windows. So only the totals and the oldest names are kept in
// memory. The folder is listed again when those run out, or when somebody else has changed it.
#include "store/window_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"

#define TEMPORARY ".sonde-window.tmp"

static uint64_t in_blocks(const struct window_folder *folder, uint64_t size)
{
	return roundup(size, folder->block_size);
}

static struct window_name_text text_of(const struct window_folder *folder,
				       const struct window_name *name)
{
	return window_name_format(name, folder->suffix);
}

static void note_own_change(struct window_folder *folder)
{
	struct stat status;

	if (!fstat(folder->fd, &status))
		folder->changed_ns = timespec_ns(status.st_mtim);
}

static int compare_entries(const void *left, const void *right)
{
	return window_name_compare(&((const struct folder_entry *)left)->name,
				   &((const struct folder_entry *)right)->name);
}

static void keep_oldest(struct window_folder *folder)
{
	VEC_SORT(&folder->oldest, compare_entries);
	folder->oldest.count = MIN(folder->oldest.count, folder->max_listed);
}

static void list_folder(struct window_folder *folder)
{
	AUTO_CLOSE int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	uint64_t count = 0;
	uint64_t bytes = 0;

	if (!dir)
		return;
	take_fd(&fd);
	note_own_change(folder);
	folder->oldest.count = 0;
	for (const struct dirent *found; (found = readdir(dir));) {
		struct folder_entry entry;
		struct stat status;

		if (!window_name_parse(found->d_name, folder->suffix, &entry.name))
			continue;
		folder->next_sequence = MAX(folder->next_sequence, entry.name.sequence + 1);
		if (fstatat(folder->fd, found->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		entry.bytes = in_blocks(folder, (uint64_t)status.st_size);
		count++;
		bytes += entry.bytes;
		VEC_PUSH(&folder->oldest, entry);
		if (folder->oldest.count / 2 == folder->max_listed)
			keep_oldest(folder);
	}
	keep_oldest(folder);
	folder->count = count;
	folder->bytes = bytes;
}

static void set_owner(const struct window_folder *folder, int fd)
{
	// Some filesystems have no owners, and the data matters more.
	if (folder->options.owner != FOLDER_NO_OWNER)
		(void)!fchown(fd, folder->options.owner, folder->options.group);
}

// Windows hold kernel addresses and every user's process names, so others may not read them.
// Only a folder that was just made gets the owner, and never one behind a link.
static int make_folders(const struct window_folder *folder)
{
	AUTO_FREE char *path = mem_printf("%s/", folder->options.path);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (!mkdir(path, 0750)) {
			AUTO_CLOSE int fd =
				open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

			set_owner(folder, fd);
		} else if (errno != EEXIST) {
			return -errno;
		}
	}
	return 0;
}

static int explain(const struct window_folder *folder, int code, struct error *err)
{
	bool is_full = code == -ENOSPC || code == -EDQUOT;

	error_set(err, code, "cannot keep windows in %s", folder->options.path);
	return error_remedy(err, is_full ? -ENOSPC : code, "%s",
			    is_full ? "Free some space."
				    : "Name a folder that sonde may write in.");
}

static int open_folder(struct window_folder *folder, struct error *err)
{
	const char *path = folder->options.path;
	int ret = make_folders(folder);
	AUTO_CLOSE int fd = ret ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return explain(folder, ret ?: -errno, err);
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_say(err, -EBUSY, "another sonde agent keeps its windows in %s", path);
		return error_remedy(err, -EBUSY, "Stop it, or name another folder.");
	}
	folder->fd = take_fd(&fd);
	// Network filesystems give their transfer size here.
	folder->block_size = CLAMP((uint64_t)status.st_blksize, 512, 4096);
	list_folder(folder);
	return 0;
}

static bool is_at_path(const struct window_folder *folder, const struct stat *opened)
{
	struct stat found;

	// Other errors do not say what is at the path, and the open folder may still work.
	if (stat(folder->options.path, &found))
		return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
	return opened->st_nlink && found.st_dev == opened->st_dev && found.st_ino == opened->st_ino;
}

// Closing the folder gives up its lock.
static void abandon_folder(struct window_folder *folder)
{
	log_warning("the folder %s was moved, deleted, replaced or mounted over. The agent goes on "
		    "at that path, without the windows that it had there: %" PRIu64 ".",
		    folder->options.path, (uint64_t)folder->count);
	close_fd(&folder->fd);
	folder->oldest.count = 0;
	folder->count = 0;
	folder->bytes = 0;
	folder->is_disk_full = false;
}

int window_folder_refresh(struct window_folder *folder, struct error *err)
{
	struct stat status;

	if (folder->fd < 0)
		return open_folder(folder, err);
	if (fstat(folder->fd, &status) || !is_at_path(folder, &status)) {
		abandon_folder(folder);
		return open_folder(folder, err);
	}
	if (timespec_ns(status.st_mtim) != folder->changed_ns ||
	    (folder->count && !folder->oldest.count))
		list_folder(folder);
	return 0;
}

// With a null name, this only tests whether a file can be created.
static int write_file(struct window_folder *folder, const char *name, const uint8_t *bytes,
		      size_t size)
{
	unlinkat(folder->fd, TEMPORARY, 0);
	AUTO_CLOSE int fd =
		openat(folder->fd, TEMPORARY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	int ret = fd < 0 ? -errno : 0;

	for (size_t done = 0; !ret && done < size;) {
		ssize_t written = write(fd, bytes + done, size - done);

		ret = written < 0 ? -errno : 0;
		done += (size_t)written;
	}
	if (!ret && name) {
		set_owner(folder, fd);
		if ((fsync(fd) && errno != EINVAL) ||
		    renameat(folder->fd, TEMPORARY, folder->fd, name))
			ret = -errno;
	}
	if (ret || !name)
		unlinkat(folder->fd, TEMPORARY, 0);
	note_own_change(folder);
	return ret == -EDQUOT ? -ENOSPC : ret;
}

int window_folder_open(struct window_folder *folder, const struct folder_options *options,
		       const char *suffix, size_t max_listed, struct error *err)
{
	*folder = (struct window_folder){
		.options = *options,
		.suffix = suffix,
		.max_listed = max_listed,
		.fd = -1,
		.next_sequence = 1,
	};
	int ret = open_folder(folder, err);

	if (ret)
		return ret;
	ret = write_file(folder, NULL, NULL, 0);
	// A full disk may get room again, and is no reason not to start.
	return ret && ret != -ENOSPC ? explain(folder, ret, err) : 0;
}

void window_folder_close(struct window_folder *folder)
{
	close_fd(&folder->fd);
	VEC_FREE(&folder->oldest);
}

static struct folder_entry *find_entry(const struct window_folder *folder,
				       const struct window_name *name)
{
	VEC_FOREACH(entry, &folder->oldest) {
		if (!window_name_compare(&entry->name, name))
			return entry;
	}
	return NULL;
}

static int delete_file(struct window_folder *folder, const struct window_name *name,
		       struct error *err)
{
	struct folder_entry *entry = find_entry(folder, name);

	if (unlinkat(folder->fd, text_of(folder, name).text, 0) && errno != ENOENT)
		return explain(folder, -errno, err);
	note_own_change(folder);
	if (!entry)
		return 0;
	folder->count--;
	folder->bytes -= entry->bytes;
	memmove(entry, entry + 1, (size_t)(VEC_LAST(&folder->oldest) - entry) * sizeof(*entry));
	folder->oldest.count--;
	return 0;
}

int window_folder_remove(struct window_folder *folder, const struct window_name *name,
			 struct error *err)
{
	return window_folder_refresh(folder, err) ?: delete_file(folder, name, err);
}

int window_folder_replace(struct window_folder *folder, const struct window_name *name,
			  const struct buffer *bytes, struct error *err)
{
	int ret = window_folder_refresh(folder, err);

	if (ret)
		return ret;
	ret = write_file(folder, text_of(folder, name).text, bytes->items, bytes->count);
	if (ret)
		return explain(folder, ret, err);
	struct folder_entry *entry = find_entry(folder, name);

	if (entry) {
		folder->bytes += in_blocks(folder, bytes->count) - entry->bytes;
		entry->bytes = in_blocks(folder, bytes->count);
	} else {
		list_folder(folder);
	}
	return 0;
}

static int shrink_to(struct window_folder *folder, uint64_t bytes, struct error *err)
{
	while (folder->bytes > bytes) {
		int ret = window_folder_refresh(folder, err);

		if (ret || folder->bytes <= bytes || !folder->oldest.count)
			return ret;
		struct window_name name = folder->oldest.items[0].name;

		ret = delete_file(folder, &name, err);
		if (ret)
			return ret;
		folder->last_evicted = name;
		folder->evicted++;
	}
	return 0;
}

static uint64_t subtract_to_zero(uint64_t value, uint64_t by)
{
	return value - MIN(value, by);
}

int window_folder_add(struct window_folder *folder, const struct window_file *file,
		      struct error *err)
{
	struct folder_entry entry = { .bytes = in_blocks(folder, file->size) };
	int ret = window_folder_refresh(folder, err);

	if (ret || (ret = shrink_to(folder,
				    subtract_to_zero(folder->options.max_bytes, entry.bytes), err)))
		return ret;
	entry.name = (struct window_name){
		.start_ms = MAX(file->time_ns, 0) / (int64_t)NS_PER_MS,
		.duration_ms = (file->duration_ns + (int64_t)NS_PER_MS / 2) / (int64_t)NS_PER_MS,
		.sequence = folder->next_sequence++,
	};
	struct window_name_text name = text_of(folder, &entry.name);

	ret = write_file(folder, name.text, file->bytes, file->size);
	// On a full disk, evict the oldest files too. If that did not help last time, another
	// program takes the freed space, and more evictions would only destroy the history.
	if (ret == -ENOSPC && !folder->is_disk_full) {
		shrink_to(folder, subtract_to_zero(folder->bytes, entry.bytes), NULL);
		ret = write_file(folder, name.text, file->bytes, file->size);
	}
	folder->is_disk_full = ret == -ENOSPC;
	if (ret)
		return explain(folder, ret, err);
	if (folder->oldest.count == folder->count && folder->oldest.count < folder->max_listed)
		VEC_PUSH(&folder->oldest, entry);
	folder->count++;
	folder->bytes += entry.bytes;
	return 0;
}

int window_folder_read(struct window_folder *folder, const struct window_name *name,
		       struct buffer *out, struct error *err)
{
	AUTO_CLOSE int fd = openat(folder->fd, text_of(folder, name).text,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_say(err, -errno, "%s", strerror(errno));
	size_t size = (size_t)status.st_size;

	if (size > MAX(folder->options.max_bytes, 64 * MIB))
		return error_say(err, -EFBIG, "it is larger than any window");
	if (read(fd, VEC_GROW(out, size), size) != status.st_size)
		return error_say(err, -EIO, "it cannot be read to its end");
	return 0;
}
