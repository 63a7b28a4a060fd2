// A gigabyte is a few hundred thousand windows. So only the total and the oldest few are kept in
// memory, and the folder is listed again when those run out or somebody else has changed it.
#include "agent/shelf.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"

#define TEMPORARY ".sonde-window.tmp"
#define KNOWN_ENTRIES ((size_t)1024)

struct shelf {
	struct shelf_options options;
	struct shelf_contents contents;
	int fd; // -1 while no folder can be had at the path
	uint64_t block_size;
	uint64_t next_sequence;
	uint64_t changed_ns; // the folder's, after the shelf's own last change
	size_t max_known;
	VEC(struct shelf_entry) oldest;
	bool gave_way_in_vain;
};

static uint64_t in_blocks(const struct shelf *shelf, uint64_t size)
{
	return roundup(size, shelf->block_size);
}

static struct window_name_text text_of(const struct shelf *shelf, const struct window_name *name)
{
	return window_name_format(name, shelf->options.suffix);
}

static void note_own_change(struct shelf *shelf)
{
	struct stat status;

	if (!fstat(shelf->fd, &status))
		shelf->changed_ns = timespec_ns(status.st_mtim);
}

static int compare_entries(const void *left, const void *right)
{
	return window_name_compare(&((const struct shelf_entry *)left)->name,
				   &((const struct shelf_entry *)right)->name);
}

static void keep_oldest(struct shelf *shelf)
{
	VEC_SORT(&shelf->oldest, compare_entries);
	shelf->oldest.count = MIN(shelf->oldest.count, shelf->max_known);
}

static void list_folder(struct shelf *shelf)
{
	AUTO_CLOSE int fd = openat(shelf->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	uint64_t count = 0;
	uint64_t bytes = 0;

	if (!dir)
		return;
	take_fd(&fd);
	note_own_change(shelf);
	shelf->oldest.count = 0;
	for (const struct dirent *found; (found = readdir(dir));) {
		struct shelf_entry entry;
		struct stat status;

		if (!window_name_parse(found->d_name, shelf->options.suffix, &entry.name))
			continue;
		shelf->next_sequence = MAX(shelf->next_sequence, entry.name.sequence + 1);
		if (fstatat(shelf->fd, found->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		entry.bytes = in_blocks(shelf, (uint64_t)status.st_size);
		count++;
		bytes += entry.bytes;
		VEC_PUSH(&shelf->oldest, entry);
		if (shelf->oldest.count / 2 == shelf->max_known)
			keep_oldest(shelf);
	}
	keep_oldest(shelf);
	shelf->contents.count = count;
	shelf->contents.bytes = bytes;
}

static void hand_over(const struct shelf *shelf, int fd)
{
	const struct shelf_place *place = &shelf->options.place;

	// Some filesystems have no owners, and the data matters more.
	if (place->owner != SHELF_NO_OWNER)
		(void)!fchown(fd, place->owner, place->group);
}

// Windows hold kernel addresses and every user's process names, so others may not read them.
// Only a folder that was just made is handed over, and never one behind a link.
static int make_folders(const struct shelf *shelf)
{
	AUTO_FREE char *path = mem_printf("%s/", shelf->options.place.path);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (!mkdir(path, 0750)) {
			AUTO_CLOSE int fd =
				open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

			hand_over(shelf, fd);
		} else if (errno != EEXIST) {
			return -errno;
		}
	}
	return 0;
}

static int explain(const struct shelf *shelf, int code, struct error *err)
{
	bool is_full = code == -ENOSPC || code == -EDQUOT;

	error_set(err, code, "cannot keep windows in %s", shelf->options.place.path);
	return error_remedy(err, is_full ? -ENOSPC : code, "%s",
			    is_full ? "Free some space."
				    : "Name a folder that sonde may write in.");
}

static int open_folder(struct shelf *shelf, struct error *err)
{
	const char *path = shelf->options.place.path;
	int ret = make_folders(shelf);
	AUTO_CLOSE int fd = ret ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return explain(shelf, ret ?: -errno, err);
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_say(err, -EBUSY, "another sonde agent keeps its windows in %s", path);
		return error_remedy(err, -EBUSY, "Stop it, or name another folder.");
	}
	shelf->fd = take_fd(&fd);
	// Network filesystems give their transfer size here.
	shelf->block_size = CLAMP((uint64_t)status.st_blksize, 512, 4096);
	list_folder(shelf);
	return 0;
}

static bool is_at_path(const struct shelf *shelf, const struct stat *folder)
{
	struct stat found;

	// Other errors do not say what is at the path, and the open folder may still work.
	if (stat(shelf->options.place.path, &found))
		return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
	return folder->st_nlink && found.st_dev == folder->st_dev && found.st_ino == folder->st_ino;
}

// Closing the folder gives up its lock.
static void abandon_folder(struct shelf *shelf)
{
	log_warning("the folder %s was moved, deleted, replaced or mounted over. The agent goes on "
		    "at that path, without the windows that it had there: %" PRIu64 ".",
		    shelf->options.place.path, (uint64_t)shelf->contents.count);
	close_fd(&shelf->fd);
	shelf->oldest.count = 0;
	shelf->contents.count = 0;
	shelf->contents.bytes = 0;
	shelf->gave_way_in_vain = false;
}

static int catch_up(struct shelf *shelf, struct error *err)
{
	struct stat status;

	if (shelf->fd < 0)
		return open_folder(shelf, err);
	if (fstat(shelf->fd, &status) || !is_at_path(shelf, &status)) {
		abandon_folder(shelf);
		return open_folder(shelf, err);
	}
	if (timespec_ns(status.st_mtim) != shelf->changed_ns ||
	    (shelf->contents.count && !shelf->oldest.count))
		list_folder(shelf);
	return 0;
}

// With no name, it only tries whether it could.
static int write_file(struct shelf *shelf, const char *name, const uint8_t *bytes, size_t size)
{
	unlinkat(shelf->fd, TEMPORARY, 0);
	AUTO_CLOSE int fd =
		openat(shelf->fd, TEMPORARY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	int ret = fd < 0 ? -errno : 0;

	for (size_t done = 0; !ret && done < size;) {
		ssize_t written = write(fd, bytes + done, size - done);

		ret = written < 0 ? -errno : 0;
		done += (size_t)written;
	}
	if (!ret && name) {
		hand_over(shelf, fd);
		if ((fsync(fd) && errno != EINVAL) ||
		    renameat(shelf->fd, TEMPORARY, shelf->fd, name))
			ret = -errno;
	}
	if (ret || !name)
		unlinkat(shelf->fd, TEMPORARY, 0);
	note_own_change(shelf);
	return ret == -EDQUOT ? -ENOSPC : ret;
}

int shelf_open(const struct shelf_options *options, struct shelf **out, struct error *err)
{
	struct shelf *shelf = NEW(struct shelf);

	shelf->options = *options;
	shelf->fd = -1;
	shelf->next_sequence = 1;
	shelf->max_known = options->lists_all ? SIZE_MAX : KNOWN_ENTRIES;
	int ret = open_folder(shelf, err);

	// A full disk may pass, and is no reason not to start.
	if (!ret && (ret = write_file(shelf, NULL, NULL, 0)))
		ret = ret == -ENOSPC ? 0 : explain(shelf, ret, err);
	if (ret)
		shelf_close(shelf);
	else
		*out = shelf;
	return ret;
}

void shelf_close(struct shelf *shelf)
{
	if (!shelf)
		return;
	close_fd(&shelf->fd);
	VEC_FREE(&shelf->oldest);
	free(shelf);
}

const struct shelf_contents *shelf_contents(const struct shelf *shelf)
{
	return &shelf->contents;
}

static struct shelf_entry *find_entry(const struct shelf *shelf, const struct window_name *name)
{
	VEC_FOREACH(entry, &shelf->oldest) {
		if (!window_name_compare(&entry->name, name))
			return entry;
	}
	return NULL;
}

static int delete_file(struct shelf *shelf, const struct window_name *name, struct error *err)
{
	struct shelf_entry *entry = find_entry(shelf, name);

	if (unlinkat(shelf->fd, text_of(shelf, name).text, 0) && errno != ENOENT)
		return explain(shelf, -errno, err);
	note_own_change(shelf);
	if (!entry)
		return 0;
	shelf->contents.count--;
	shelf->contents.bytes -= entry->bytes;
	memmove(entry, entry + 1, (size_t)(VEC_LAST(&shelf->oldest) - entry) * sizeof(*entry));
	shelf->oldest.count--;
	return 0;
}

int shelf_remove(struct shelf *shelf, const struct window_name *name, struct error *err)
{
	return catch_up(shelf, err) ?: delete_file(shelf, name, err);
}

int shelf_replace(struct shelf *shelf, const struct window_name *name, const struct buffer *bytes,
		  struct error *err)
{
	int ret = catch_up(shelf, err);

	if (ret)
		return ret;
	ret = write_file(shelf, text_of(shelf, name).text, bytes->items, bytes->count);
	if (ret)
		return explain(shelf, ret, err);
	struct shelf_entry *entry = find_entry(shelf, name);

	if (entry) {
		shelf->contents.bytes += in_blocks(shelf, bytes->count) - entry->bytes;
		entry->bytes = in_blocks(shelf, bytes->count);
	} else {
		list_folder(shelf);
	}
	return 0;
}

const struct shelf_entry *shelf_list(struct shelf *shelf, size_t *count)
{
	// With no folder the list is empty, and the next shelf_add() gives the reason.
	catch_up(shelf, NULL);
	*count = shelf->oldest.count;
	return shelf->oldest.items;
}

static int shrink_to(struct shelf *shelf, uint64_t bytes, struct error *err)
{
	while (shelf->contents.bytes > bytes) {
		int ret = catch_up(shelf, err);

		if (ret || shelf->contents.bytes <= bytes || !shelf->oldest.count)
			return ret;
		struct window_name name = shelf->oldest.items[0].name;

		ret = delete_file(shelf, &name, err);
		if (ret)
			return ret;
		shelf->options.evicted(shelf->options.context, &name);
	}
	return 0;
}

static uint64_t less(uint64_t value, uint64_t by)
{
	return value - MIN(value, by);
}

int shelf_add(struct shelf *shelf, const struct window_file *file, struct error *err)
{
	struct shelf_entry entry = { .bytes = in_blocks(shelf, file->size) };
	int ret = catch_up(shelf, err);

	if (ret || (ret = shrink_to(shelf, less(shelf->options.place.max_bytes, entry.bytes), err)))
		return ret;
	entry.name = (struct window_name){
		.start_ms = MAX(file->time_ns, 0) / (int64_t)NS_PER_MS,
		.duration_ms = (file->duration_ns + (int64_t)NS_PER_MS / 2) / (int64_t)NS_PER_MS,
		.sequence = shelf->next_sequence++,
	};
	struct window_name_text name = text_of(shelf, &entry.name);

	ret = write_file(shelf, name.text, file->bytes, file->size);
	// On a full disk the oldest make way too. But if somebody else takes the room that is
	// freed, the history is worth more than another try.
	if (ret == -ENOSPC && !shelf->gave_way_in_vain) {
		shrink_to(shelf, less(shelf->contents.bytes, entry.bytes), NULL);
		ret = write_file(shelf, name.text, file->bytes, file->size);
	}
	shelf->gave_way_in_vain = ret == -ENOSPC;
	if (ret)
		return explain(shelf, ret, err);
	if (shelf->oldest.count == shelf->contents.count && shelf->oldest.count < shelf->max_known)
		VEC_PUSH(&shelf->oldest, entry);
	shelf->contents.count++;
	shelf->contents.bytes += entry.bytes;
	return 0;
}

int shelf_read(struct shelf *shelf, const struct window_name *name, struct buffer *out,
	       struct error *err)
{
	AUTO_CLOSE int fd = openat(shelf->fd, text_of(shelf, name).text,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_say(err, -errno, "%s", strerror(errno));
	size_t size = (size_t)status.st_size;

	if (size > MAX(shelf->options.place.max_bytes, 64 * MIB))
		return error_say(err, -EFBIG, "it is larger than any window");
	if (read(fd, VEC_GROW(out, size), size) != status.st_size)
		return error_say(err, -EIO, "it cannot be read to its end");
	return 0;
}
