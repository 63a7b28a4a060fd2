#include "http/request.h"

#include <poll.h>

#include "base/scope.h"
#include "base/text.h"
#include "format/print.h"
#include "http/microhttpd.h"

void request_answer(struct http_request *request, const char *content_type, struct buffer *body)
{
	request->content_type = content_type;
	request->body = *body;
	*body = (struct buffer){ 0 };
	microhttpd_resume(request);
}

void request_refuse(struct http_request *request, enum reply_status status, const char *why)
{
	AUTO_FREE char *line = text_printable(why);

	request->status = status;
	print_format(&request->body, "%s\n", line);
	microhttpd_resume(request);
}

bool request_is_abandoned(const struct http_request *request)
{
	return poll(&(struct pollfd){ request->fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

void request_fail(struct http_request *request, enum reply_status status, const struct error *err)
{
	AUTO_FREE char *why =
		mem_printf("%s.%s%s", err->message, *err->remedy ? " " : "", err->remedy);

	request_refuse(request, status, why);
}
