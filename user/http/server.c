#include "http/server.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "format/metrics.h"
#include "format/print.h"
#include "http/microhttpd.h"
#include "http/secret_file.h"

// The time that this takes does not depend on how much of the token is right.
static bool is_token(const char *token, const char *offered)
{
	size_t length = strlen(token);
	size_t offered_length = strlen(offered);
	volatile size_t differences = length ^ offered_length;

	for (size_t i = 0; i < offered_length; i++)
		differences |= (uint8_t)(offered[i] ^ token[i % length]);
	return !differences;
}

static void answer_health(struct http_server *server, struct http_request *request)
{
	struct buffer body = { 0 };

	if (monotonic_ns() > server->healthy_until_ns) {
		request_refuse(request, REPLY_UNAVAILABLE, "the sampling loop is not turning");
		return;
	}
	print_text(&body, "ok\n");
	request_answer(request, PLAIN_TEXT, &body);
}

static void enqueue(struct http_server *server, struct http_request *request)
{
	pthread_mutex_lock(&server->lock);
	if (server->is_closing) {
		request_refuse(request, REPLY_UNAVAILABLE, STOPPING);
	} else {
		list_append(&server->queue, &request->link);
		eventfd_write(server->event_fd, 1);
	}
	pthread_mutex_unlock(&server->lock);
}

void server_dispatch(struct http_server *server, struct http_request *request, const char *token)
{
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		request_refuse(request, REPLY_BAD_METHOD, "the agent takes only GET and HEAD");
	else if (request->has_body)
		request_refuse(request, REPLY_BAD_REQUEST, "a request has no body here");
	else if (!strcmp(request->path, "/healthz"))
		answer_health(server, request);
	else if (server->token && !is_token(server->token, token))
		request_refuse(request, REPLY_UNAUTHORIZED,
			       "the token is missing or wrong. Send that of --token-file as "
			       "`Authorization: Bearer TOKEN`, or as the password of any user.");
	else
		enqueue(server, request);
}

static int start(struct http_server *server, const char *token_path, struct error *err)
{
	if (server->event_fd < 0)
		return error_set(err, -errno, "create an event descriptor");
	int ret = token_path ? secret_read_token(token_path, &server->token, err) : 0;

	if (ret)
		return error_wrap(err, ret, "--token-file");
	ret = microhttpd_start(server, err);
	if (ret)
		return ret;
	if (token_path)
		secret_warn_if_public(token_path);
	else if (!listen_address_is_loopback(&server->address))
		log_warning("whoever can reach %s can see what runs on this host, and kernel "
			    "addresses. Give --token-file, or only a port for loopback.",
			    listen_address_text(&server->address).text);
	return 0;
}

int server_create(const struct server_options *options, size_t max_reply_bytes,
		  struct http_server **out, struct error *err)
{
	struct http_server *server = NEW(struct http_server);

	pthread_mutex_init(&server->lock, NULL);
	server->address = options->address;
	server->connections.max_reply_bytes = max_reply_bytes;
	server->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int ret = start(server, options->token_path, err);

	if (ret)
		server_destroy(server, 0);
	else
		*out = server;
	return ret;
}

void server_destroy(struct http_server *server, uint64_t deadline_ns)
{
	if (!server)
		return;
	pthread_mutex_lock(&server->lock);
	server->is_closing = true;
	pthread_mutex_unlock(&server->lock);
	for (struct http_request *request; (request = server_take_request(server));)
		request_refuse(request, REPLY_UNAVAILABLE, STOPPING);
	while (server->open_requests && monotonic_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = 2 * NS_PER_MS }, NULL);
	microhttpd_stop(server);
	close_fd(&server->event_fd);
	free(server->token);
	free(server);
}

struct http_request *server_take_request(struct http_server *server)
{
	eventfd_t ignored;

	pthread_mutex_lock(&server->lock);
	struct http_request *request = LIST_ITEM(server->queue.first, struct http_request, link);

	if (request)
		list_remove(&server->queue, &request->link);
	if (!server->queue.first)
		eventfd_read(server->event_fd, &ignored);
	pthread_mutex_unlock(&server->lock);
	return request;
}

void server_write_metrics(const struct http_server *server, struct buffer *out)
{
	static const char *const results[REPLY_STATUS_COUNT] = {
		"ok", "bad_request", "unauthorized", "not_found", "bad_method", "unavailable",
	};

	metric_results(out, "http_requests_total", "HTTP requests, by their answer.", results,
		       server->replies, REPLY_STATUS_COUNT);
	metric(out, "http_connections_cut_total", "Idle or slow connections that made way.",
	       server->connections.cut_off);
}
