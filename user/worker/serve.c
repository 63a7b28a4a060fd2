#include "worker/serve.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scope.h"
#include "os/file_pages.h"
#include "worker/channel.h"
#include "worker/sandbox.h"

// Requests come in bursts, and a worker can be idle for hours after one.
#define IDLE_MS 500

// Positions in the command line that worker.c builds.
enum {
	ARG_MEMORY_LIMIT = 3,
	ARG_DEBUG_DIRS
};

int worker_open(uint32_t folder, const char *path)
{
	AUTO_BUFFER struct buffer message = { 0 };
	uint32_t type;
	int fd = -1;

	if (strlen(path) >= 4096)
		return -ENAMETOOLONG;
	buffer_put_u32(&message, folder);
	buffer_put_string(&message, path);
	if (channel_send(WORKER_SOCKET_FD, MESSAGE_OPEN, &message, -1, NO_DEADLINE) ||
	    channel_receive(WORKER_SOCKET_FD, &type, &message, SIZE_MAX, &fd, NO_DEADLINE))
		_exit(0);

	struct cursor cursor = cursor_over(message.items, message.count);
	int32_t code = CURSOR_READ(&cursor, int32_t);

	if (code)
		return code;
	return fd < 0 ? -EMFILE : fd;
}

int worker_open_debug_file(int debug_dir, const char *path)
{
	return worker_open(
		debug_dir < 0 ? FOLDER_TARGET_ROOT : FOLDER_HOST_DEBUG + (uint32_t)debug_dir, path);
}

static int send_failure(int code, const struct error *err)
{
	AUTO_BUFFER struct buffer message = { 0 };

	buffer_put_u32(&message, (uint32_t)code);
	buffer_put_string(&message, err->message);
	buffer_put_string(&message, err->remedy);
	return channel_send(WORKER_SOCKET_FD, MESSAGE_FAILURE, &message, -1, NO_DEADLINE);
}

static void shrink_if_idle(void)
{
	if (poll(&(struct pollfd){ .fd = WORKER_SOCKET_FD, .events = POLLIN }, 1, IDLE_MS))
		return;
	mem_give_back();
	file_pages_drop();
}

void worker_serve(int argc, char **argv, worker_handler handler, void *context)
{
	struct error sandbox_error = { 0 };
	int ret = 0;

	if (argc < ARG_DEBUG_DIRS)
		_exit(2);
	size_t memory_limit = strtoull(argv[ARG_MEMORY_LIMIT], NULL, 10);
	int sandbox_code = sandbox_enter(memory_limit, &sandbox_error);

	while (!ret) {
		AUTO_BUFFER struct buffer message = { 0 };
		AUTO_BUFFER struct buffer reply = { 0 };
		struct error err = sandbox_error;
		AUTO_CLOSE int fd = -1;
		uint32_t type;

		if (channel_receive(WORKER_SOCKET_FD, &type, &message, SIZE_MAX, &fd, NO_DEADLINE))
			break;
		struct served_request request = {
			.debug_dirs = (const char *const *)argv + ARG_DEBUG_DIRS,
			.debug_dir_count = (size_t)argc - ARG_DEBUG_DIRS,
			.memory_limit = memory_limit,
			.body = cursor_over(message.items, message.count),
			.fd = fd,
		};

		request.binary_id = CURSOR_READ(&request.body, uint64_t);
		request.binary_path = cursor_string(&request.body);
		// Outside the sandbox nothing is parsed: each request gets the reason instead.
		int code = sandbox_code ? sandbox_code : handler(context, &request, &reply, &err);

		if (code)
			ret = send_failure(code, &err);
		else
			ret = channel_send(WORKER_SOCKET_FD, MESSAGE_REPLY, &reply, -1,
					   NO_DEADLINE);
		shrink_if_idle();
	}
	_exit(0);
}
