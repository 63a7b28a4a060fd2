#include "symbolize/instructions.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/own_vdso.h"
#include "os/safe_open.h"

#define WORKER_NS (60 * NS_PER_SEC)
#define LOCATE_NS (3 * NS_PER_SEC)
#define MAX_REPLY_BYTES (128 * MIB)

int instructions_parse(struct buffer *reply, struct instructions *out, struct error *err)
{
	struct cursor cursor = cursor_over(reply->items, reply->count);
	uint64_t end = 0;

	out->reply = *reply;
	*reply = (struct buffer){ 0 };
	while (cursor.left) {
		struct machine_instruction next = CURSOR_READ(&cursor, struct machine_instruction);
		const char *text = cursor_string(&cursor);

		if (cursor.failed || !next.size || next.file_offset < end ||
		    (!out->list.count && !next.starts_function) ||
		    __builtin_add_overflow(next.file_offset, next.size, &end))
			return error_set(err, -EBADMSG, "read the worker's reply");
		VEC_PUSH(&out->list, next);
		VEC_PUSH(&out->texts, text);
	}
	return 0;
}

int instructions_read(struct worker *worker, const char *path, const char *build_id,
		      const struct code_point *points, size_t count, struct instructions *out,
		      struct error *err)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd =
		!strcmp(path, "[vdso]") ? own_vdso_open() : safe_locate(root, path, LOCATE_NS);
	AUTO_BUFFER struct buffer request = { 0 };
	AUTO_BUFFER struct buffer reply = { 0 };

	buffer_put_string(&request, build_id);
	buffer_put(&request, points, count * sizeof(*points));
	int ret = worker_call(worker,
			      &(struct worker_request){
				      &(struct binary){ .fd = fd, .root_fd = root, .path = path },
				      request.items, request.count, WORKER_NS,
				      .max_reply_size = MAX_REPLY_BYTES },
			      &reply, err);

	return ret ?: instructions_parse(&reply, out, err);
}

void instructions_free(struct instructions *instructions)
{
	VEC_FREE(&instructions->list);
	VEC_FREE(&instructions->texts);
	VEC_FREE(&instructions->reply);
}
