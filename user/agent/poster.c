#include "agent/poster.h"

#include "agent/network_library.h"

#ifdef SONDE_WITH_libcurl

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/optional_library.h"

#define LIBRARY "libcurl.so.4"
#define DEBIANS_OTHER_LIBRARY "libcurl-gnutls.so.4"
// A credential that begins in the part that is shown ends in the part that is kept.
#define MAX_ANSWER_BYTES (20 * KIB)

// clang-format off
#define FUNCTIONS(each) \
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

#define SET(poster, option, value) curl.curl_easy_setopt((poster)->handle, CURLOPT_##option, value)

struct poster {
	struct poster_options options;
	CURL *handle;
	char failure[CURL_ERROR_SIZE];
	struct buffer answer;
};

static bool load(const char *library)
{
#define LOAD(name) LOAD_OPTIONAL(curl, library, name) &&
	return FUNCTIONS(LOAD) true;
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *answer = context;

	buffer_put(answer, bytes, MIN(size * count, MAX_ANSWER_BYTES - answer->count));
	return size * count;
}

static int note_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			 curl_off_t sent)
{
	const struct poster_options *options = context;

	(void)to_get;
	(void)got;
	(void)to_send;
	(void)sent;
	return !options->should_go_on(options->context);
}

// Redirects are not followed, so credentials go to this URL alone.
static bool configure(struct poster *poster)
{
	const char *ca_path = poster->options.ca_path;

	// Some TLS libraries have no folder of certificates to turn off.
	if (ca_path)
		SET(poster, CAPATH, (char *)NULL);
	return !(SET(poster, URL, poster->options.url) || SET(poster, NOSIGNAL, 1L) ||
		 SET(poster, SSL_VERIFYPEER, 1L) || SET(poster, SSL_VERIFYHOST, 2L) ||
		 (ca_path && SET(poster, CAINFO, ca_path)) ||
		 SET(poster, USERAGENT, "sonde/" SONDE_VERSION) ||
		 SET(poster, ERRORBUFFER, poster->failure) ||
		 SET(poster, WRITEFUNCTION, take_answer) ||
		 SET(poster, WRITEDATA, &poster->answer) ||
		 SET(poster, XFERINFOFUNCTION, note_progress) ||
		 SET(poster, XFERINFODATA, &poster->options) || SET(poster, NOPROGRESS, 0L));
}

int poster_create(const struct poster_options *options, struct poster **out, struct error *err)
{
	if (!load(LIBRARY) && !load(DEBIANS_OTHER_LIBRARY))
		return library_not_installed(err, "--push", LIBRARY, "libcurl4");
	struct poster *poster = NEW(struct poster);

	poster->options = *options;
	poster->handle = curl.curl_easy_init();
	if (poster->handle && configure(poster)) {
		*out = poster;
		return 0;
	}
	poster_destroy(poster);
	error_say(err, -ENOTSUP, "this host's libcurl cannot be set up for --push");
	return error_remedy(err, -ENOTSUP, "Install one that has HTTP and TLS.");
}

void poster_destroy(struct poster *poster)
{
	if (!poster)
		return;
	curl.curl_easy_cleanup(poster->handle);
	free(poster);
}

static CURLcode perform(struct poster *poster, const struct header_lines *headers,
			const struct buffer *body, uint64_t timeout_ns)
{
	AUTO_FREE struct curl_slist *list = mem_alloc(headers->count + 2, sizeof(*list));

	// The second keeps libcurl from asking for leave to send the body.
	list[0] = (struct curl_slist){ "Content-Type: application/proto", &list[1] };
	list[1].data = "Expect:";
	for (size_t i = 0; i < headers->count; i++) {
		list[i + 1].next = &list[i + 2];
		list[i + 2].data = headers->items[i];
	}
	poster->failure[0] = '\0';
	if (SET(poster, HTTPHEADER, list) ||
	    SET(poster, POSTFIELDSIZE_LARGE, (curl_off_t)body->count) ||
	    SET(poster, POSTFIELDS, body->items) ||
	    SET(poster, TIMEOUT_MS, (long)CLAMP(timeout_ns / NS_PER_MS, 1, INT32_MAX)))
		return CURLE_FAILED_INIT;
	return curl.curl_easy_perform(poster->handle);
}

struct post_outcome poster_post(struct poster *poster, const struct header_lines *headers,
				const struct buffer *body, uint64_t timeout_ns)
{
	CURLcode code = perform(poster, headers, body, timeout_ns);
	struct post_outcome outcome = { .has_timed_out = code == CURLE_OPERATION_TIMEDOUT };
	curl_off_t seconds = 0;

	buffer_put_string(&poster->answer, "");
	char *text = (char *)poster->answer.items;

	// Hiding may change any part of the text.
	outcome.is_invalid_argument = strstr(text, "\"invalid_argument\"");
	header_lines_hide(headers, text);
	if (code) {
		snprintf(outcome.text, sizeof(outcome.text), "%s",
			 *poster->failure ? poster->failure : curl.curl_easy_strerror(code));
	} else {
		snprintf(outcome.text, sizeof(outcome.text), "%.*s", (int)strcspn(text, "\r\n"),
			 text);
		curl.curl_easy_getinfo(poster->handle, CURLINFO_RESPONSE_CODE, &outcome.status);
		curl.curl_easy_getinfo(poster->handle, CURLINFO_RETRY_AFTER, &seconds);
		outcome.retry_after_ns = (uint64_t)CLAMP(seconds, 0, INT32_MAX) * NS_PER_SEC;
	}
	VEC_FREE(&poster->answer);
	return outcome;
}

#else

int poster_create(const struct poster_options *options, struct poster **out, struct error *err)
{
	(void)options;
	(void)out;
	return library_not_built_in(err, "--push", "libcurl");
}

void poster_destroy(struct poster *poster)
{
	(void)poster;
}

struct post_outcome poster_post(struct poster *poster, const struct header_lines *headers,
				const struct buffer *body, uint64_t timeout_ns)
{
	(void)poster;
	(void)headers;
	(void)body;
	(void)timeout_ns;
	return (struct post_outcome){ 0 };
}

#endif
