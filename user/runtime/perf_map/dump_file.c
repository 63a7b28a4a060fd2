#include "runtime/perf_map/dump_file.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/timed_read.h"

// The worker reads no file, so it takes this long only on a host that is overloaded.
#define WORKER_NS NS_PER_SEC
#define MAX_DIGEST_BYTES (8 * MIB)

// A fork inherits the mapping of its parent's file, which goes on to describe only the parent.
struct mapping_source *dump_file_find(const struct process *process, uint32_t own_pid)
{
	VEC_FOREACH(mapping, &process->code.space->current) {
		struct mapping_source *source = (*mapping)->source;
		const char *name = source ? text_basename(source->region.path) : "";
		char *end;

		if (!source || !text_starts_with(name, "jit-"))
			continue;
		bool has_own_pid = strtoul(name + strlen("jit-"), &end, 10) == own_pid;

		if (text_starts_with(end, ".dump") &&
		    (has_own_pid || source->mapped_ns > process->started_ns))
			return source;
	}
	return NULL;
}

void dump_file_open(struct dump_file *dump, struct mapped_file *file, uint32_t pid)
{
	*dump = (struct dump_file){ .state = MAP_BEHIND,
				    .file = mapped_file_hold(file),
				    .pid = pid };
}

void dump_file_close(struct dump_file *dump)
{
	mapped_file_release(TAKE(dump->file));
}

// Returns 1 if there may be more to read, 0 if the rest has yet to be written, or -errno.
static int read_piece(struct dump_file *dump, int fd, uint64_t size, struct worker *worker,
		      size_t max_bytes)
{
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", fd);
	const struct read_request read = { dump->pid, path, dump->next_record,
					   MIN(size - dump->next_record, JITDUMP_PIECE_BYTES),
					   .kept_fd = NULL };
	AUTO_FREE uint8_t *request = mem_resize(NULL, 1 + read.size, 1);
	ssize_t got = timed_read(&read, request + 1);
	AUTO_BUFFER struct buffer digest = { 0 };
	struct error err = { 0 };

	if (got <= 0)
		return (int)got;
	request[0] = !dump->next_record;
	const struct worker_request call = { .binary = &(struct binary){ 0, -1, -1, "" },
					     .bytes = request,
					     .size = 1 + (size_t)got,
					     .timeout_ns = WORKER_NS,
					     .max_reply_size = MAX_DIGEST_BYTES };
	int ret = worker_call(worker, &call, &digest, &err);

	if (ret) {
		log_debug("%s: %s", dump->file->path, err.message);
		return ret == -ETIMEDOUT ? -EAGAIN : ret;
	}
	struct cursor changes = cursor_over(digest.items, digest.count);
	struct dump_progress progress = CURSOR_READ(&changes, struct dump_progress);

	dump->history.has_own_clock |= progress.has_own_clock != 0;
	code_history_add(&dump->history, changes, monotonic_ns(), max_bytes);
	dump->next_record += MIN(progress.bytes, 2ULL * UINT32_MAX);
	return progress.is_invalid ? -EBADMSG : progress.bytes && dump->next_record < size;
}

void dump_file_update(struct dump_file *dump, struct worker *worker, uint64_t deadline_ns,
		      size_t max_bytes)
{
	if (!dump->file)
		return;
	AUTO_CLOSE int fd = mapped_file_open(dump->file);
	struct file_status status = { 0 };
	int ret = fd < 0 ? fd : file_status_read(fd, &status) && status.is_regular ? 0 : -EINVAL;
	uint64_t size = status.identity.size;

	// A file that has shrunk is being written anew.
	if (!ret && size < dump->seen_bytes) {
		code_history_free(&dump->history);
		dump->next_record = dump->seen_bytes = 0;
	}
	ret = ret ?: size != dump->seen_bytes && dump->next_record < size;
	while (ret > 0 && monotonic_ns() < deadline_ns)
		ret = read_piece(dump, fd, size, worker, max_bytes);
	if (!ret)
		dump->seen_bytes = size;
	dump->state = ret ? MAP_BEHIND : MAP_READ;
	// What cannot be read may replace any function that is known.
	if (ret < 0 && ret != -EAGAIN && !error_is_shortage(ret)) {
		dump->state = MAP_UNREADABLE;
		code_history_free(&dump->history);
		dump_file_close(dump);
	}
}
