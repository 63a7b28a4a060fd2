#include "runtime/perf_map/map_file.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/descriptors.h"
#include "os/safe_open.h"
#include "proc/procfs.h"
#include "proc/timed_read.h"

#define TIMEOUT_NS (500 * NS_PER_MS)
#define READ_BYTES (256 * KIB)
// The times of files and of processes are each cut to a tick.
#define CLOCK_SLACK_NS (30 * NS_PER_MS)

static bool read_ids(struct map_file *file, uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/status", pid);
	AUTO_FCLOSE FILE *status = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	bool has_uids = false;
	size_t capacity = 0;

	while (status && getline(&line, &capacity, status) > 0) {
		char *next = strchr(line, '\t');

		if (next && !strncmp(line, "Uid:", 4)) {
			file->uids[0] = (uint32_t)strtoul(next, &next, 10);
			file->uids[1] = (uint32_t)strtoul(next, NULL, 10);
			has_uids = true;
		} else if (next && !strncmp(line, "NSpid:", 6)) {
			file->own_pid = (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
		}
	}
	return has_uids;
}

static int open_running(struct map_file *file, uint32_t pid)
{
	AUTO_CLOSE int root_fd = procfs_locate(procfs_find_live_thread(pid), "root");
	struct process_status status;

	if (error_is_shortage(root_fd))
		return root_fd;
	if (root_fd < 0 || !read_ids(file, pid) || !procfs_read_status(pid, &status))
		return -ESRCH;
	// Reading the wall clock first errs towards an earlier start, which refuses no valid map.
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	// /proc gives a start time as the reader's time namespace sees it.
	file->started_ns = now_ns - clock_ns(CLOCK_BOOTTIME) + status.started_ns;
	return safe_locate(root_fd, "/tmp", TIMEOUT_NS);
}

static int open_ended(struct map_file *file, const struct process *process)
{
	if (!process->started_ns || !process->files.root ||
	    !process->files.root->is_in_host_namespace ||
	    process->files.root->mount_namespace != process->files.mount_namespace)
		return -ESRCH;
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	file->started_ns = now_ns - monotonic_ns() + process->started_ns;
	return safe_locate(process->files.root->fd, "/tmp", TIMEOUT_NS);
}

void map_file_open(struct map_file *file, const struct process *process)
{
	*file = (struct map_file){
		.pid = process->pid, .own_pid = process->pid, .folder_fd = -ESRCH, .fd = -1
	};
	if (process->ended_ns == NO_DEADLINE)
		file->folder_fd = open_running(file, process->pid);
	if (file->folder_fd == -ESRCH)
		file->folder_fd = open_ended(file, process);
	if (file->folder_fd >= 0 && !descriptors_may_hold(file->folder_fd, DESCRIPTOR_OF_FOLDER)) {
		close_fd(&file->folder_fd);
		file->folder_fd = -EMFILE;
	}
	if (error_is_shortage(file->folder_fd))
		file->state = MAP_SHORTAGE;
	else if (file->folder_fd < 0 && file->folder_fd != -ENOENT)
		file->state = MAP_UNREADABLE;
}

void map_file_close(struct map_file *file)
{
	close_fd(&file->folder_fd);
	close_fd(&file->fd);
}

// Anybody may make a file in /tmp, and an earlier process with that pid may have left one.
static enum map_state judge(const struct map_file *file, struct file_status *status)
{
	struct file_status folder;

	if (file->fd < 0 || !file_status_read(file->fd, status) ||
	    status->identity.modified_ns + CLOCK_SLACK_NS < file->started_ns)
		return MAP_MISSING;
	if (!file_status_read(file->folder_fd, &folder) || folder.mount_id != status->mount_id ||
	    !status->is_regular || status->link_count > 1 ||
	    (status->owner && status->owner != file->uids[0] && status->owner != file->uids[1]))
		return MAP_FOREIGN;
	return MAP_READ;
}

static void start_over(struct map_file *file)
{
	file->read_bytes = 0;
	perf_map_restart(&file->map);
}

// Returns how many bytes it read, or -errno.
static ssize_t read_more(struct map_file *file, size_t max_bytes)
{
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", file->fd);
	size_t known = MIN(file->read_bytes, MAP_TAIL_BYTES);
	const struct read_request read = {
		.tid = file->pid,
		.path = path,
		.offset = file->read_bytes - known,
		.size = known + MIN(file->identity.size - file->read_bytes, READ_BYTES),
	};
	AUTO_FREE char *text = mem_resize(NULL, read.size, 1);
	ssize_t got = timed_read(&read, text);

	if (got < 0)
		return got;
	if ((size_t)got < known || memcmp(text, file->tail, known) != 0) {
		start_over(file);
		return (ssize_t)read.size;
	}
	perf_map_add(&file->map, text + known, (size_t)got - known, max_bytes);
	file->read_bytes += (size_t)got - known;
	size_t kept = MIN((size_t)got, MAP_TAIL_BYTES);

	memcpy(file->tail, text + got - kept, kept);
	return got - (ssize_t)known;
}

// A JVM writes its whole map anew each time that it is asked for one.
static bool was_rewritten(const struct map_file *file, const struct file_identity *now)
{
	const struct file_identity *before = &file->identity;

	return now->inode != before->inode || now->size < before->size ||
	       (now->size == before->size && now->modified_ns != before->modified_ns);
}

void map_file_update(struct map_file *file, uint64_t deadline_ns, size_t max_bytes)
{
	if (file->folder_fd < 0)
		return;
	AUTO_FREE char *name = mem_printf("perf-%u.map", file->own_pid);
	ssize_t got = safe_locate(file->folder_fd, name, TIMEOUT_NS);
	struct file_status status;

	// One that has been deleted is still read through its descriptor.
	if (got >= 0) {
		close_fd(&file->fd);
		file->fd = (int)got;
	}
	file->state =
		file->fd < 0 && error_is_shortage((int)got) ? MAP_SHORTAGE : judge(file, &status);
	// It may have become another user since.
	if (file->state == MAP_FOREIGN && read_ids(file, file->pid))
		file->state = judge(file, &status);
	if (got != -ETIMEDOUT && file->state == MAP_READ) {
		if (was_rewritten(file, &status.identity))
			start_over(file);
		file->identity = status.identity;
		got = 1;
		while (got > 0 && file->read_bytes < file->identity.size &&
		       monotonic_ns() < deadline_ns)
			got = read_more(file, max_bytes);
		if (file->read_bytes < file->identity.size)
			file->state = got < 0 ? MAP_UNREADABLE : MAP_BEHIND;
	}
	if (file->fd >= 0 && !descriptors_may_hold(file->fd, DESCRIPTOR_OF_FILE))
		close_fd(&file->fd);
	// A filesystem that has stalled once is not asked again.
	if (got == -ETIMEDOUT) {
		file->state = MAP_UNREADABLE;
		map_file_close(file);
	}
}
