#include "proc/timed_read.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/scope.h"
#include "proc/blame.h"

#define TIMEOUT_NS (500 * NS_PER_MS)

struct read_call {
	struct timed_call call;
	uint32_t tid;
	char *path;
	int fd;
	uint64_t offset;
	size_t size;
	bool goes_on;
	ssize_t result;
	char bytes[];
};

static void run(struct timed_call *base)
{
	struct read_call *call = (struct read_call *)base;

	if (call->fd < 0)
		call->fd = open(call->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t got =
		call->fd < 0 ? -1 : pread(call->fd, call->bytes, call->size, (off_t)call->offset);

	call->result = got < 0 ? -errno : got;
	while (call->goes_on && got > 0) {
		got = pread(call->fd, call->bytes + call->result, call->size - (size_t)call->result,
			    (off_t)call->offset + call->result);
		call->result += got > 0 ? got : 0;
	}
}

static void discard(struct timed_call *base)
{
	AUTO_FREE struct read_call *call = (struct read_call *)base;

	close_fd(&call->fd);
	free(call->path);
}

static struct stall blame(const struct timed_call *base)
{
	const struct read_call *call = (const struct read_call *)base;

	return blame_process(call->tid, call->path);
}

ssize_t timed_read(const struct read_request *request, void *to)
{
	static const struct timed_call_kind kind = { run, discard, blame, .max_stuck = 1 };
	struct read_call *call = mem_resize(NULL, 1, sizeof(*call) + request->size);

	*call = (struct read_call){
		.call.kind = &kind,
		.tid = request->tid,
		.path = mem_strdup(request->path),
		.fd = request->kept_fd ? take_fd(request->kept_fd) : -1,
		.offset = request->offset,
		.size = request->size,
		.goes_on = request->goes_on,
	};
	ssize_t ret = timed_call_run(&call->call, TIMEOUT_NS);

	if (ret)
		return ret;
	ret = call->result;
	if (ret > 0)
		memcpy(to, call->bytes, (size_t)ret);
	if (request->kept_fd)
		*request->kept_fd = take_fd(&call->fd);
	discard(&call->call);
	return ret;
}
