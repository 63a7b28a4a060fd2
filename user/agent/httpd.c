#include "agent/httpd.h"

#include "agent/network_library.h"

#ifdef SONDE_WITH_libmicrohttpd

#include <microhttpd.h>
#include <signal.h>
#include <strings.h>

#include "agent/clients.h"
#include "agent/exposition.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "os/optional_library.h"

#define LIBRARY "libmicrohttpd.so.12"
#define MAX_REQUEST_BYTES (16 * KIB)
#define IDLE_SECONDS 30U
#define PLAIN_TEXT "text/plain; charset=utf-8"

// clang-format off
#define FUNCTIONS(each) \
	each(MHD_start_daemon) \
	each(MHD_stop_daemon) \
	each(MHD_get_connection_info) \
	each(MHD_lookup_connection_value) \
	each(MHD_basic_auth_get_username_password) \
	each(MHD_free) \
	each(MHD_suspend_connection) \
	each(MHD_resume_connection) \
	each(MHD_create_response_from_buffer) \
	each(MHD_add_response_header) \
	each(MHD_queue_response) \
	each(MHD_destroy_response)
// clang-format on

static struct {
	FUNCTIONS(DECLARE_FUNCTION)
} mhd;

struct httpd {
	struct httpd_options options;
	struct MHD_Daemon *daemon;
	struct clients clients;
	_Atomic size_t open_requests;
	_Atomic uint64_t replies[REPLY_STATUS_COUNT];
};

int httpd_load(struct error *err)
{
#define LOAD(name) LOAD_OPTIONAL(mhd, LIBRARY, name) &&
	if (FUNCTIONS(LOAD) true)
		return 0;
	return library_not_installed(err, "--listen", LIBRARY, "libmicrohttpd12");
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void note_connection(void *context, struct MHD_Connection *connection, void **client,
			    enum MHD_ConnectionNotificationCode event)
{
	struct clients *clients = &((struct httpd *)context)->clients;

	if (event == MHD_CONNECTION_NOTIFY_STARTED)
		*client = clients_add(
			clients,
			mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else if (*client)
		clients_remove(clients, *client);
}

// Only here is the query still as it was sent.
static void *note_target(void *context, const char *target, struct MHD_Connection *connection)
{
	struct client *client = client_of(connection);
	const char *mark = target ? strchr(target, '?') : NULL;

	(void)context;
	free(client->query);
	client->query = mem_strdup(mark ? mark + 1 : "");
	return NULL;
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
			enum MHD_RequestTerminationCode why)
{
	AUTO_FREE struct request *request = TAKE(*state);
	struct httpd *httpd = context;

	(void)why;
	if (!request)
		return;
	query_free(&request->query);
	VEC_FREE(&request->body);
	clients_note_reply(&httpd->clients, client_of(connection), 0);
	httpd->open_requests--;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static bool has_body(struct MHD_Connection *connection)
{
	const char *length = header(connection, "Content-Length");

	return length[strspn(length, "0")] || *header(connection, "Transfer-Encoding");
}

// The caller frees it.
static char *token_of(struct MHD_Connection *connection)
{
	static const char bearer[] = "Bearer ";
	const char *value = header(connection, "Authorization");
	char *password = NULL;

	if (!strncasecmp(value, bearer, strlen(bearer)))
		return mem_strdup(value + strlen(bearer));
	mhd.MHD_free(mhd.MHD_basic_auth_get_username_password(connection, &password));
	char *token = mem_strdup(password ?: "");

	mhd.MHD_free(password);
	return token;
}

static void resume(void *connection)
{
	mhd.MHD_resume_connection(connection);
}

static void add_headers(struct MHD_Response *response, const struct request *request)
{
	const char *const headers[][2] = {
		{ "Content-Type",
		  request->status == REPLY_OK ? request->content_type : PLAIN_TEXT },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cache-Control", "no-store" },
		// With this, `go tool pprof` shows the text of a refusal.
		{ "X-Go-Pprof", request->status == REPLY_OK ? NULL : "1" },
		{ "Allow", request->status == REPLY_BAD_METHOD ? "GET, HEAD" : NULL },
		{ "Retry-After", request->status == REPLY_UNAVAILABLE ? "5" : NULL },
		{ "WWW-Authenticate", request->status == REPLY_UNAUTHORIZED ? "Bearer" : NULL },
		{ "WWW-Authenticate",
		  request->status == REPLY_UNAUTHORIZED ? "Basic realm=\"sonde\"" : NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
		if (headers[i][1])
			mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
	}
}

static enum MHD_Result reply(struct httpd *httpd, struct request *request)
{
	static const unsigned codes[REPLY_STATUS_COUNT] = { 200, 400, 401, 404, 405, 503 };
	struct buffer *body = &request->body;

	// Pages can be asked for without end. A profile took its time, and its client gets it.
	if (body->count > MAX_REQUEST_BYTES && !clients_make_room(&httpd->clients, body->count) &&
	    request->kind == REQUEST_PAGE) {
		static const char why[] = "too many pages are being sent. Try again.\n";

		VEC_FREE(body);
		buffer_put(body, why, strlen(why));
		request->status = REPLY_UNAVAILABLE;
	}
	clients_note_reply(&httpd->clients, client_of(request->connection), body->count);
	httpd->replies[request->status]++;
	struct MHD_Response *response = mhd.MHD_create_response_from_buffer(
		body->count, body->items, MHD_RESPMEM_PERSISTENT);

	if (!response)
		return MHD_NO;
	add_headers(response, request);
	enum MHD_Result result =
		mhd.MHD_queue_response(request->connection, codes[request->status], response);

	mhd.MHD_destroy_response(response);
	return result;
}

// Called when the head is in, again when the whole request is, and again after the answer.
static enum MHD_Result take_turn(void *context, struct MHD_Connection *connection, const char *path,
				 const char *method, const char *version, const char *upload,
				 size_t *upload_size, void **state)
{
	struct client *client = client_of(connection);
	struct request *request = *state;
	struct httpd *httpd = context;

	(void)version;
	(void)upload;
	if (*upload_size)
		return MHD_NO;
	if (request && request->connection)
		return reply(httpd, request);
	if (!request) {
		*state = request = NEW(struct request);
		httpd->open_requests++;
		// A reply this early closes the connection, which spares reading a body.
		if (!has_body(connection))
			return MHD_YES;
	}
	AUTO_FREE char *token = token_of(connection);
	const struct request_head head = { method, path, client->query ?: "", token,
					   has_body(connection) };

	*request = (struct request){ .fd = client->fd,
				     .content_type = PLAIN_TEXT,
				     .connection = connection,
				     .resume = resume };
	client->is_waiting = true;
	mhd.MHD_suspend_connection(connection);
	httpd->options.handle(httpd->options.context, &head, request);
	return MHD_YES;
}

int httpd_create(const struct httpd_options *options, struct httpd **out, struct error *err)
{
	AUTO_FREE struct httpd *httpd = NEW(struct httpd);
	sigset_t all;
	sigset_t saved;

	httpd->options = *options;
	httpd->clients.max_reply_bytes = options->max_reply_bytes;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	// clang-format off
	httpd->daemon = mhd.MHD_start_daemon(
		MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, take_turn, httpd,
		MHD_OPTION_LISTEN_SOCKET, options->listening_fd,
		// Those that were cut off count until they are closed.
		MHD_OPTION_CONNECTION_LIMIT, 2U * MAX_CLIENTS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, note_connection, httpd,
		MHD_OPTION_URI_LOG_CALLBACK, note_target, httpd,
		MHD_OPTION_NOTIFY_COMPLETED, end_request, httpd,
		MHD_OPTION_END);
	// clang-format on
	int code = errno ? -errno : -EIO;

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (!httpd->daemon)
		return error_set(err, code, "start the HTTP server");
	*out = TAKE(httpd);
	return 0;
}

void httpd_destroy(struct httpd *httpd, uint64_t deadline_ns)
{
	while (httpd->open_requests && monotonic_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = 2 * NS_PER_MS }, NULL);
	mhd.MHD_stop_daemon(httpd->daemon);
	free(httpd);
}

void httpd_expose(const struct httpd *httpd, struct buffer *out)
{
	static const char *const results[REPLY_STATUS_COUNT] = { "ok",		 "bad_request",
								 "unauthorized", "not_found",
								 "bad_method",	 "unavailable" };

	expose_results(out, "http_requests_total", "HTTP requests, by their answer.", results,
		       httpd->replies, REPLY_STATUS_COUNT);
	expose(out, "http_connections_cut_total", "Idle or slow connections that made way.",
	       httpd->clients.cut_off);
}

#else

int httpd_load(struct error *err)
{
	return library_not_built_in(err, "--listen", "libmicrohttpd");
}

int httpd_create(const struct httpd_options *options, struct httpd **out, struct error *err)
{
	(void)options;
	(void)out;
	return httpd_load(err);
}

void httpd_destroy(struct httpd *httpd, uint64_t deadline_ns)
{
	(void)httpd;
	(void)deadline_ns;
}

void httpd_expose(const struct httpd *httpd, struct buffer *out)
{
	(void)httpd;
	(void)out;
}

#endif
