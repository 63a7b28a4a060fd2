#include "http/client.h"

#include <sys/stat.h>

#include "base/log_limit.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/read_limits.h"
#include "http/library.h"
#include "os/optional_library.h"

int http_url_parse(const char *option, const char *text, const char *path, char **out,
		   struct error *err)
{
	AUTO_FREE char *printable = text_printable(text);
	size_t length = strlen(text);

	if (strpbrk(text, "@?#")) {
		error_say(err, -EINVAL, "the URL of --%s can have no user, password or query",
			  option);
		return error_remedy(
			err, -EINVAL,
			"Every user can read a command line: put an Authorization header "
			"in the file of --%s-headers.",
			option);
	}
	// libcurl would also take other schemes, and a third slash.
	if (!(text_starts_with(text, "http://") || text_starts_with(text, "https://")) ||
	    strchr(text, ':')[3] == '/' || strcmp(printable, text) != 0 ||
	    http_url_kind(text) == URL_INVALID)
		return error_say(err, -EINVAL,
				 "--%s takes a URL such as http://HOST:PORT, not '%s'", option,
				 text);
	while (path && text[length - 1] == '/')
		length--;
	AUTO_FREE char *base = mem_printf("%.*s", (int)length, text);

	*out = mem_printf("%s%s", base, !path || text_ends_with(base, path) ? "" : path);
	return 0;
}

#ifdef SONDE_WITH_libcurl

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define LIBRARY "libcurl.so.4"
#define DEBIANS_OTHER_LIBRARY "libcurl-gnutls.so.4"
// More than the summary and the longest credential together, so that a credential that begins in
// the summary is whole here, and gets hidden.
#define MAX_BODY_BYTES (20 * KIB)

// clang-format off
#define FUNCTIONS(each) \
	each(curl_url) \
	each(curl_url_set) \
	each(curl_url_get) \
	each(curl_url_cleanup) \
	each(curl_free) \
	each(curl_easy_init) \
	each(curl_easy_cleanup) \
	each(curl_easy_setopt) \
	each(curl_easy_perform) \
	each(curl_easy_getinfo) \
	each(curl_easy_strerror)
// clang-format on

static struct {
	FUNCTIONS(DECLARE_FUNCTION)
} curl;

#define SET(client, option, value) curl.curl_easy_setopt((client)->handle, CURLOPT_##option, value)

struct http_client {
	const struct http_client_options *options;
	bool (*should_cancel)(void *context);
	void *context;
	CURL *handle;
	struct header_lines headers;
	struct log_limit bad_headers;
	char failure[CURL_ERROR_SIZE];
	struct buffer body; // of the last response
};

static bool load(void)
{
#define LOAD(name)                                                                                 \
	(LOAD_OPTIONAL(curl, LIBRARY, name) || LOAD_OPTIONAL(curl, DEBIANS_OTHER_LIBRARY, name)) &&
	// Another client's thread may already be using the table.
	static bool is_loaded;

	return is_loaded = is_loaded || (FUNCTIONS(LOAD) true);
}

static bool is_loopback(const char *host)
{
	return !strcmp(host, "localhost") || !strcmp(host, "[::1]") ||
	       (text_starts_with(host, "127.") && !host[strspn(host, "0123456789.")]);
}

enum url_kind http_url_kind(const char *url)
{
	if (!load())
		return URL_UNCHECKED;
	CURLU *parsed = curl.curl_url();
	enum url_kind kind = URL_INVALID;
	char *host = NULL;
	char *port = NULL;

	if (!curl.curl_url_set(parsed, CURLUPART_URL, url, 0) &&
	    !curl.curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
	    !curl.curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
	    strcmp(port, "0") != 0)
		kind = text_starts_with(url, "https:") || is_loopback(host) ? URL_PRIVATE
									    : URL_EXPOSED;
	curl.curl_free(host);
	curl.curl_free(port);
	curl.curl_url_cleanup(parsed);
	return kind;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	buffer_put(body, bytes, MIN(size * count, MAX_BODY_BYTES - body->count));
	return size * count;
}

static int on_progress(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
		       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	const struct http_client *client = context;

	return client->should_cancel(client->context);
}

// Redirects are not followed, so credentials go to this URL alone.
static int configure(struct http_client *client, struct error *err)
{
	const struct http_client_options *options = client->options;
	long timeout_ms = (long)CLAMP(options->timeout_ns / NS_PER_MS, 1, INT32_MAX);

	// This fails with TLS libraries that have no folder of certificates to turn off.
	if (options->ca_path)
		SET(client, CAPATH, (char *)NULL);
	if (client->handle &&
	    !(SET(client, URL, options->url) || SET(client, NOSIGNAL, 1L) ||
	      SET(client, SSL_VERIFYPEER, 1L) || SET(client, SSL_VERIFYHOST, 2L) ||
	      (options->ca_path && SET(client, CAINFO, options->ca_path)) ||
	      (options->certificate_path && SET(client, SSLCERT, options->certificate_path)) ||
	      (options->key_path && SET(client, SSLKEY, options->key_path)) ||
	      // Otherwise OpenSSL would ask the terminal for the password of an encrypted key.
	      (options->certificate_path && SET(client, KEYPASSWD, "")) ||
	      SET(client, USERAGENT, "sonde/" SONDE_VERSION) ||
	      SET(client, TIMEOUT_MS, timeout_ms) || SET(client, ERRORBUFFER, client->failure) ||
	      SET(client, WRITEFUNCTION, on_body) || SET(client, WRITEDATA, &client->body) ||
	      SET(client, XFERINFOFUNCTION, on_progress) || SET(client, XFERINFODATA, client) ||
	      SET(client, NOPROGRESS, 0L)))
		return 0;
	error_say(err, -ENOTSUP, "this host's libcurl cannot be set up for --%s", options->option);
	return error_remedy(err, -ENOTSUP, "Install one that has HTTP and TLS.");
}

static int read_files(struct http_client *client, struct error *err)
{
	const struct http_client_options *options = client->options;
	AUTO_FCLOSE FILE *authority = options->ca_path ? fopen(options->ca_path, "re") : NULL;

	if (options->ca_path && (!authority || (fgetc(authority) == EOF && ferror(authority))))
		return error_remedy(err, error_set(err, -errno, "cannot read %s", options->ca_path),
				    "Give --%s-ca a file of certificates in PEM format.",
				    options->option);
	if (options->headers_path) {
		int ret = secret_read_headers(options->headers_path, &client->headers, err);

		if (ret)
			return error_wrap(err, ret, "--%s-headers", options->option);
		secret_warn_if_public(options->headers_path);
	}
	for (size_t i = 0; options->headers && i < options->headers->count; i++)
		VEC_PUSH(&client->headers, mem_strdup(options->headers->items[i]));
	if (client->headers.count && http_url_kind(options->url) == URL_EXPOSED)
		log_warning("the headers of %s cross the network in the clear. Use an https URL.",
			    options->headers_path ?: options->headers_source);
	return 0;
}

int http_client_create(const struct http_client_options *options, bool (*should_cancel)(void *),
		       void *context, struct http_client **out, struct error *err)
{
	if (!load())
		return library_not_installed(err, options->option, LIBRARY, "libcurl4");
	struct http_client *client = NEW(struct http_client);

	*client = (struct http_client){ options, should_cancel, context,
					.handle = curl.curl_easy_init() };
	int ret = configure(client, err) ?: read_files(client, err);

	if (ret)
		http_client_destroy(client);
	else
		*out = client;
	return ret;
}

void http_client_destroy(struct http_client *client)
{
	if (!client)
		return;
	curl.curl_easy_cleanup(client->handle);
	header_lines_free(&client->headers);
	VEC_FREE(&client->body);
	free(client);
}

// Credentials are rotated while the agent runs.
static void reread_headers(struct http_client *client)
{
	const char *path = client->options->headers_path;
	struct error err = { 0 };
	struct stat status;

	// A pipe can be read only once.
	if (!path || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return;
	if (secret_read_headers(path, &client->headers, &err)) {
		error_wrap(&err, -EINVAL, "the earlier headers stay in use");
		log_failure(&client->bad_headers, &err);
	}
}

static CURLcode perform(struct http_client *client, const char *content_type, bool is_gzip,
			const struct buffer *body)
{
	AUTO_FREE struct curl_slist *list = mem_alloc(client->headers.count + 2, sizeof(*list));
	struct curl_slist encoding = { "Content-Encoding: gzip", list };
	AUTO_FREE char *type_line = mem_printf("Content-Type: %s", content_type);

	list[0] = (struct curl_slist){ type_line, &list[1] };
	// This keeps libcurl from waiting for "100 Continue" before it sends the body.
	list[1].data = "Expect:";
	for (size_t i = 0; i < client->headers.count; i++) {
		list[i + 1].next = &list[i + 2];
		list[i + 2].data = client->headers.items[i];
	}
	client->failure[0] = '\0';
	client->body.count = 0;
	if (SET(client, HTTPHEADER, is_gzip ? &encoding : list) ||
	    SET(client, POSTFIELDS, body->items) ||
	    SET(client, POSTFIELDSIZE_LARGE, (curl_off_t)body->count))
		return CURLE_FAILED_INIT;
	return curl.curl_easy_perform(client->handle);
}

void http_summarize(const struct http_client *client, const char *text,
		    struct http_response *response)
{
	AUTO_FREE char *hidden = mem_strdup(text);

	header_lines_hide(&client->headers, hidden);
	snprintf(response->summary, sizeof(response->summary), "%.*s", (int)strcspn(hidden, "\r\n"),
		 hidden);
}

static struct http_response post(struct http_client *client, const char *content_type, bool is_gzip,
				 const struct buffer *body)
{
	reread_headers(client);
	CURLcode code = perform(client, content_type, is_gzip, body);
	struct http_response response = {
		.has_timed_out = code == CURLE_OPERATION_TIMEDOUT,
		.was_cancelled = code == CURLE_ABORTED_BY_CALLBACK,
		.sent_bytes = body->count,
		.is_body_cut = client->body.count == MAX_BODY_BYTES,
	};
	curl_off_t seconds = 0;

	if (code) {
		snprintf(response.summary, sizeof(response.summary), "%s",
			 *client->failure ? client->failure : curl.curl_easy_strerror(code));
		return response;
	}
	buffer_put_string(&client->body, "");
	response.body = cursor_over(client->body.items, client->body.count - 1);
	http_summarize(client, (const char *)client->body.items, &response);
	curl.curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &response.status);
	curl.curl_easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
	response.retry_after_ns = (uint64_t)CLAMP(seconds, 0, INT32_MAX) * NS_PER_SEC;
	return response;
}

struct http_response http_post(struct http_client *client, const char *content_type,
			       const struct buffer *body)
{
	return post(client, content_type, false, body);
}

struct http_response http_post_gzip(struct http_client *client, const char *content_type,
				    const struct buffer *body)
{
	AUTO_BUFFER struct buffer plain = { 0 };
	// What cannot be inflated is left for the server to refuse.
	bool is_plain = client->options->is_uncompressed &&
			!gzip_inflate(body->items, body->count, MAX_INFLATED_SIZE, &plain, NULL);

	return post(client, content_type, !is_plain, is_plain ? &plain : body);
}

#else

enum url_kind http_url_kind(UNUSED const char *url)
{
	return URL_UNCHECKED;
}

int http_client_create(const struct http_client_options *options,
		       UNUSED bool (*should_cancel)(void *), UNUSED void *context,
		       UNUSED struct http_client **out, struct error *err)
{
	return library_not_built_in(err, options->option, "libcurl");
}

void http_client_destroy(UNUSED struct http_client *client)
{
}

struct http_response http_post(UNUSED struct http_client *client, UNUSED const char *content_type,
			       UNUSED const struct buffer *body)
{
	return (struct http_response){ 0 };
}

struct http_response http_post_gzip(struct http_client *client, const char *content_type,
				    const struct buffer *body)
{
	return http_post(client, content_type, body);
}

void http_summarize(UNUSED const struct http_client *client, UNUSED const char *text,
		    UNUSED struct http_response *response)
{
}

#endif
