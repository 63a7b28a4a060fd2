#include "http/microhttpd.h"

#include "http/library.h"

#ifdef SONDE_WITH_libmicrohttpd

#include <ctype.h>
#include <microhttpd.h>
#include <signal.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/optional_library.h"

#define LIBRARY "libmicrohttpd.so.12"
#define MAX_REQUEST_BYTES (16 * KIB)
#define IDLE_SECONDS 30U

// clang-format off
#define FUNCTIONS(each) \
	each(MHD_start_daemon) \
	each(MHD_stop_daemon) \
	each(MHD_get_connection_info) \
	each(MHD_get_connection_values) \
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

static struct connection *connection_of(struct MHD_Connection *handle)
{
	return mhd.MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void on_connection(void *connections, struct MHD_Connection *handle, void **connection,
			  enum MHD_ConnectionNotificationCode event)
{
	if (event == MHD_CONNECTION_NOTIFY_STARTED)
		*connection = connections_add(
			connections,
			mhd.MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else if (*connection)
		connections_remove(connections, *connection);
}

// The library decodes the query without reporting bad escapes, and only shows it undecoded here.
static void *find_bad_escape(UNUSED void *context, const char *uri, struct MHD_Connection *handle)
{
	struct connection *connection = connection_of(handle);
	const char *at = strchrnul(strchrnul(uri ?: "", '?'), '%');

	while (*at && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]) &&
	       !text_starts_with(at, "%00"))
		at = strchrnul(at + 1, '%');
	snprintf(connection->bad_escape, sizeof(connection->bad_escape), "%.3s", at);
	return NULL;
}

static void on_request_end(void *context, struct MHD_Connection *handle, void **state,
			   UNUSED enum MHD_RequestTerminationCode why)
{
	AUTO_FREE struct http_request *request = TAKE(*state);
	struct http_server *server = context;

	if (!request)
		return;
	VEC_FREE(&request->arguments);
	VEC_FREE(&request->body);
	connections_note_reply(&server->connections, connection_of(handle), 0);
	server->open_requests--;
}

static enum MHD_Result add_argument(void *context, UNUSED enum MHD_ValueKind kind, const char *key,
				    const char *value)
{
	struct http_request *request = context;

	if (*key || value)
		VEC_PUSH(&request->arguments, { key, value ?: "" });
	return MHD_YES;
}

static const char *header(struct MHD_Connection *handle, const char *name)
{
	return mhd.MHD_lookup_connection_value(handle, MHD_HEADER_KIND, name) ?: "";
}

static bool has_body(struct MHD_Connection *handle)
{
	const char *length = header(handle, "Content-Length");

	return length[strspn(length, "0")] || *header(handle, "Transfer-Encoding");
}

// The bearer token or the password of basic authentication, or "". The caller frees it.
static char *token_of(struct MHD_Connection *handle)
{
	static const char bearer[] = "Bearer ";
	const char *value = header(handle, "Authorization");
	char *password = NULL;

	if (!strncasecmp(value, bearer, strlen(bearer)))
		return mem_strdup(value + strlen(bearer));
	mhd.MHD_free(mhd.MHD_basic_auth_get_username_password(handle, &password));
	char *token = mem_strdup(password ?: "");

	mhd.MHD_free(password);
	return token;
}

static void add_headers(struct MHD_Response *response, const struct http_request *request)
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

static enum MHD_Result reply(struct http_server *server, struct http_request *request)
{
	static const unsigned codes[REPLY_STATUS_COUNT] = { 200, 400, 401, 404, 405, 503 };
	struct buffer *body = &request->body;

	// A client can ask for pages without end. A profile took long to record, so it is always
	// sent.
	if (body->count > MAX_REQUEST_BYTES &&
	    !connections_make_room(&server->connections, body->count) && request->is_page) {
		static const char why[] = "too many pages are being sent. Try again.\n";

		VEC_FREE(body);
		buffer_put(body, why, strlen(why));
		request->status = REPLY_UNAVAILABLE;
	}
	connections_note_reply(&server->connections, connection_of(request->connection),
			       body->count);
	server->replies[request->status]++;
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

// The library calls this when the headers have arrived, again when the whole request has, and again
// after microhttpd_resume().
static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
				  const char *method, UNUSED const char *version,
				  UNUSED const char *upload, size_t *upload_size, void **state)
{
	struct connection *connection = connection_of(handle);
	struct http_request *request = *state;
	struct http_server *server = context;

	if (*upload_size)
		return MHD_NO;
	if (request && request->connection)
		return reply(server, request);
	if (!request) {
		*state = request = NEW(struct http_request);
		server->open_requests++;
		// A reply at the first call closes the connection, so the body is never read.
		if (!has_body(handle))
			return MHD_YES;
	}
	AUTO_FREE char *token = token_of(handle);

	*request = (struct http_request){ method,
					  path,
					  .bad_escape = connection->bad_escape,
					  .has_body = has_body(handle),
					  .fd = connection->fd,
					  .connection = handle };
	mhd.MHD_get_connection_values(handle, MHD_GET_ARGUMENT_KIND, add_argument, request);
	connection->is_waiting = true;
	mhd.MHD_suspend_connection(handle);
	server_dispatch(server, request, token);
	return MHD_YES;
}

int microhttpd_start(struct http_server *server, struct error *err)
{
#define LOAD(name) LOAD_OPTIONAL(mhd, LIBRARY, name) &&
	if (!(FUNCTIONS(LOAD) true))
		return library_not_installed(err, "listen", LIBRARY, "libmicrohttpd12");
	int fd = listener_open(&server->address, err);
	sigset_t all;
	sigset_t saved;

	if (fd < 0)
		return fd;
	// The library's thread must not take the process's signals.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	// clang-format off
	server->daemon = mhd.MHD_start_daemon(
		MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, fd,
		// The library counts connections that were cut off until it has closed them.
		MHD_OPTION_CONNECTION_LIMIT, 2U * MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server->connections,
		MHD_OPTION_URI_LOG_CALLBACK, find_bad_escape, NULL,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
		MHD_OPTION_END);
	// clang-format on
	int code = errno ? -errno : -EIO;

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return server->daemon ? 0 : error_set(err, code, "start the HTTP server");
}

void microhttpd_stop(struct http_server *server)
{
	if (server->daemon)
		mhd.MHD_stop_daemon(server->daemon);
}

void microhttpd_resume(struct http_request *request)
{
	mhd.MHD_resume_connection(request->connection);
}

#else

int microhttpd_start(UNUSED struct http_server *server, struct error *err)
{
	return library_not_built_in(err, "listen", "libmicrohttpd");
}

void microhttpd_stop(UNUSED struct http_server *server)
{
}

void microhttpd_resume(UNUSED struct http_request *request)
{
}

#endif
