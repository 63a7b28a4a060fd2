#include "agent/request.h"

#include <poll.h>

#include "base/text.h"
#include "format/print.h"

void request_answer(struct request *request, enum reply_status status, struct buffer *body)
{
	request->status = status;
	request->body = *body;
	*body = (struct buffer){ 0 };
	request->resume(request->connection);
}

void request_refuse(struct request *request, enum reply_status status, const char *why)
{
	AUTO_FREE char *line = text_printable(why);
	struct buffer body = { 0 };

	print_format(&body, "%s\n", line);
	request_answer(request, status, &body);
}

bool request_is_abandoned(const struct request *request)
{
	return poll(&(struct pollfd){ request->fd, POLLRDHUP, 0 }, 1, 0) > 0;
}
