#include "base/timed_read.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/timed_call.h"

#define TIMEOUT_NS (500 * NS_PER_MS)

struct read_call {
	struct timed_call call;
	char *path;
	uint64_t offset;
	size_t size;
	ssize_t result;
	char bytes[];
};

static void run(struct timed_call *base)
{
	struct read_call *call = (struct read_call *)base;
	AUTO_CLOSE int fd = open(call->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t got = fd < 0 ? -1 : pread(fd, call->bytes, call->size, (off_t)call->offset);

	call->result = got < 0 ? -errno : got;
}

static void discard(struct timed_call *base)
{
	free(((struct read_call *)base)->path);
	free(base);
}

// A path may name another file by now, so all reads share one allowance of threads.
static bool shares_fate(const struct timed_call *call, const struct timed_call *stuck)
{
	return call->kind == stuck->kind;
}

ssize_t timed_read(const struct read_request *request, void *to)
{
	static const struct timed_call_kind kind = { run, discard, shares_fate, .max_stuck = 16 };
	struct read_call *call = mem_resize(NULL, 1, sizeof(*call) + request->size);

	*call = (struct read_call){
		{ &kind }, mem_strdup(request->path), request->offset, request->size, 0
	};
	ssize_t ret = timed_call_run(&call->call, TIMEOUT_NS);

	if (ret)
		return ret;
	ret = call->result;
	if (ret > 0)
		memcpy(to, call->bytes, (size_t)ret);
	discard(&call->call);
	return ret;
}
