#include "agent/server.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "agent/exposition.h"
#include "agent/httpd.h"
#include "agent/secret_file.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "format/print.h"

#define STOPPING "the agent is stopping"

struct server {
	union listen_address address;
	char *token; // null if none is needed
	struct httpd *httpd;
	int event_fd;
	_Atomic uint64_t healthy_until_ns;

	pthread_mutex_t lock; // for the rest
	struct list waiting;
	bool is_closing;
};

static const struct route {
	const char *path;
	enum request_kind kind;
	const char *content_type;
} routes[] = {
	{ "/debug/pprof/profile", REQUEST_PROFILE, "application/octet-stream" },
	{ "/", REQUEST_PAGE, "text/html; charset=utf-8" },
	{ "/metrics", REQUEST_METRICS, EXPOSITION_TYPE },
};

// Its time does not depend on how much of the token is right.
static bool is_token(const char *token, const char *offered)
{
	size_t length = strlen(token);
	size_t offered_length = strlen(offered);
	volatile size_t differences = length ^ offered_length;

	for (size_t i = 0; i < offered_length; i++)
		differences |= (uint8_t)(offered[i] ^ token[i % length]);
	return !differences;
}

static void answer_health(struct server *server, struct request *request)
{
	struct buffer body = { 0 };

	if (monotonic_ns() > server->healthy_until_ns) {
		request_refuse(request, REPLY_UNAVAILABLE, "the sampling loop is not turning");
		return;
	}
	print_text(&body, "ok\n");
	request_answer(request, REPLY_OK, &body);
}

static void hand_on(struct server *server, const struct route *route, const char *query,
		    struct request *request)
{
	struct error err = { 0 };

	if (route->kind != REQUEST_METRICS && query_parse(query, &request->query, &err)) {
		AUTO_FREE char *why =
			mem_printf("%s.%s%s", err.message, *err.remedy ? " " : "", err.remedy);

		request_refuse(request, REPLY_BAD_REQUEST, why);
		return;
	}
	request->kind = route->kind;
	request->content_type = route->content_type;
	pthread_mutex_lock(&server->lock);
	if (server->is_closing) {
		request_refuse(request, REPLY_UNAVAILABLE, STOPPING);
	} else {
		list_append(&server->waiting, &request->link);
		eventfd_write(server->event_fd, 1);
	}
	pthread_mutex_unlock(&server->lock);
}

static void handle(void *context, const struct request_head *head, struct request *request)
{
	struct server *server = context;
	const struct route *route = routes;

	while (route < routes + ARRAY_LEN(routes) && strcmp(route->path, head->path) != 0)
		route++;
	if (strcmp(head->method, "GET") != 0 && strcmp(head->method, "HEAD") != 0)
		request_refuse(request, REPLY_BAD_METHOD, "the agent takes only GET and HEAD");
	else if (head->has_body)
		request_refuse(request, REPLY_BAD_REQUEST, "a request has no body here");
	else if (!strcmp(head->path, "/healthz"))
		answer_health(server, request);
	else if (server->token && !is_token(server->token, head->token))
		request_refuse(request, REPLY_UNAUTHORIZED,
			       "the token is missing or wrong. Send that of --token-file as "
			       "`Authorization: Bearer TOKEN`, or as the password of any user.");
	else if (route == routes + ARRAY_LEN(routes))
		request_refuse(request, REPLY_NOT_FOUND,
			       "there is no such path. There are /, /debug/pprof/profile, /metrics "
			       "and /healthz.");
	else
		hand_on(server, route, head->query, request);
}

static int start(struct server *server, const char *token_path, size_t max_reply_bytes,
		 struct error *err)
{
	int ret = server->event_fd < 0 ? error_set(err, -errno, "create an event descriptor")
				       : httpd_load(err);

	if (ret)
		return ret;
	if (token_path && (ret = secret_read_token(token_path, &server->token, err)))
		return error_wrap(err, ret, "--token-file");
	int fd = listener_open(&server->address, err);

	if (fd < 0)
		return fd;
	if (token_path)
		secret_warn_if_public(token_path);
	else if (!listen_address_is_loopback(&server->address))
		log_warning("whoever can reach %s can see what runs on this host, and kernel "
			    "addresses. Give --token-file, or only a port for loopback.",
			    listen_address_text(&server->address).text);
	return httpd_create(&(struct httpd_options){ fd, max_reply_bytes, handle, server },
			    &server->httpd, err);
}

int server_create(const struct server_options *options, size_t max_reply_bytes, struct server **out,
		  struct error *err)
{
	struct server *server = NEW(struct server);

	pthread_mutex_init(&server->lock, NULL);
	server->address = options->address;
	server->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int ret = start(server, options->token_path, max_reply_bytes, err);

	if (ret)
		server_destroy(server, 0);
	else
		*out = server;
	return ret;
}

void server_destroy(struct server *server, uint64_t deadline_ns)
{
	if (!server)
		return;
	pthread_mutex_lock(&server->lock);
	server->is_closing = true;
	pthread_mutex_unlock(&server->lock);
	for (struct request *request; (request = server_take_request(server));)
		request_refuse(request, REPLY_UNAVAILABLE, STOPPING);
	if (server->httpd)
		httpd_destroy(server->httpd, deadline_ns);
	close_fd(&server->event_fd);
	free(server->token);
	free(server);
}

const union listen_address *server_address(const struct server *server)
{
	return &server->address;
}

int server_fd(const struct server *server)
{
	return server->event_fd;
}

struct request *server_take_request(struct server *server)
{
	eventfd_t ignored;

	pthread_mutex_lock(&server->lock);
	struct request *request = LIST_ITEM(server->waiting.first, struct request, link);

	if (request)
		list_remove(&server->waiting, &request->link);
	if (!server->waiting.first)
		eventfd_read(server->event_fd, &ignored);
	pthread_mutex_unlock(&server->lock);
	return request;
}

void server_vouch_until(struct server *server, uint64_t time_ns)
{
	server->healthy_until_ns = time_ns;
}

void server_expose(const struct server *server, struct buffer *out)
{
	httpd_expose(server->httpd, out);
}
