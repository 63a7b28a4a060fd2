// OTLP over HTTP. A part is a whole request, gzipped: each has a dictionary of its own, so they
// cannot be joined.
#include "format/otlp.h"

#include <sys/utsname.h>

#include "base/numbers.h"
#include "export/exporter_list.h"
#include "export/parts.h"
#include "format/arena_unpack.h"
#include "format/gzip.h"
#include "otlp.pb-c.h"
#include "profile/excerpt.h"

// Of a request before compression, and of its samples of one type. A Collector takes far more, but
// may pass it on to Pyroscope.
#define MAX_BYTES MIB
#define MAX_SAMPLES 16000

struct encoder {
	const struct profile *window;
	struct label_pairs fixed;
	struct buffer *parts;
};

static int append_part(struct buffer *parts, const struct buffer *request, struct error *err)
{
	AUTO_BUFFER struct buffer gzip = { 0 };
	int ret = gzip_compress(request->items, request->count, NULL, &gzip, err);

	if (!ret)
		memcpy(parts_append(parts, 0, request->count, gzip.count), gzip.items, gzip.count);
	return ret;
}

// Leaves `out` empty, and returns -E2BIG, for several samples that are beyond the limits.
static int write_request(const struct encoder *encoder, const uint32_t *samples, size_t count,
			 struct buffer *out, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *excerpt = NULL;
	const struct profile *part = encoder->window;

	if (count < profile_sample_count(part))
		part = excerpt = excerpt_make(part, samples, count, &(struct excerpt_style){ 0 });
	if (count > 1 && MAX(count, part->timeline.spans.count) > MAX_SAMPLES)
		return -E2BIG;
	int ret = otlp_write_for_server(part, &encoder->fixed, out, err);

	if (ret || count == 1 || out->count <= MAX_BYTES)
		return ret;
	VEC_FREE(out);
	return -E2BIG;
}

// Halves the samples until each half is within the limits.
static int encode_samples(const struct encoder *encoder, const uint32_t *samples, size_t count,
			  struct error *err)
{
	AUTO_BUFFER struct buffer request = { 0 };
	int ret = write_request(encoder, samples, count, &request, err);
	size_t half = count / 2;

	if (ret == -E2BIG)
		return encode_samples(encoder, samples, half, err)
			       ?: encode_samples(encoder, samples + half, count - half, err);
	return ret || !request.count ? ret : append_part(encoder->parts, &request, err);
}

static const char *architecture(const char *machine)
{
	if (!strcmp(machine, "x86_64"))
		return "amd64";
	return strcmp(machine, "aarch64") != 0 ? machine : "arm64";
}

static int otlp_encode(const struct profile *window, const struct label_pairs *labels,
		       struct buffer *parts, struct error *err)
{
	struct encoder encoder = { window, .parts = parts };
	uint32_t count = profile_sample_count(window);
	AUTO_FREE uint32_t *samples = mem_alloc(count, sizeof(*samples));
	struct utsname system;

	VEC_APPEND(&encoder.fixed, labels->items, labels->count);
	VEC_PUSH(&encoder.fixed, { "os.type", "linux" });
	if (!uname(&system))
		VEC_PUSH(&encoder.fixed, { "host.arch", architecture(system.machine) });
	for (uint32_t i = 0; i < count; i++)
		samples[i] = i;
	int ret = encode_samples(&encoder, samples, count, err);

	VEC_FREE(&encoder.fixed);
	return ret;
}

// What the body of an answer says.
struct outcome {
	bool is_protobuf;
	int64_t rejected_profiles;
	ProtobufCBinaryData message; // in the arena
};

static struct outcome read_outcome(const struct http_response *response, struct arena *arena)
{
	struct cursor body = response->body;

	if (response->status / 100 != 2) {
		const Otlp__Status *status =
			arena_unpack(arena, &otlp__status__descriptor, body.next, body.left);

		return status ? (struct outcome){ true, .message = status->message }
			      : (struct outcome){ 0 };
	}
	const Otlp__Response *answer =
		arena_unpack(arena, &otlp__response__descriptor, body.next, body.left);
	const Otlp__PartialSuccess *partial = answer ? answer->partial_success : NULL;

	return partial ? (struct outcome){ true, partial->rejected_profiles, partial->message }
		       : (struct outcome){ .is_protobuf = answer };
}

static struct http_response otlp_send(struct http_client *client, const struct buffer *body)
{
	struct http_response response = http_post_gzip(client, "application/x-protobuf", body);
	AUTO(arena_free) struct arena arena = { 0 };
	struct outcome outcome = read_outcome(&response, &arena);
	const char *message = outcome.message.len ? (const char *)outcome.message.data : "";
	AUTO_FREE char *count = outcome.rejected_profiles > 0
					? mem_printf("rejected profiles: %lld. ",
						     (long long)outcome.rejected_profiles)
					: mem_strdup("");
	AUTO_FREE char *text = mem_printf("%s%.*s", count, (int)outcome.message.len, message);

	if (*text)
		http_summarize(client, text, &response);
	return response;
}

static enum verdict classify_success(const struct http_response *response)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct outcome outcome = read_outcome(response, &arena);

	// Only a partial success has reason to be that long.
	if (outcome.rejected_profiles > 0 || response->is_body_cut)
		return VERDICT_PARTLY_ACCEPTED;
	return outcome.message.len || !outcome.is_protobuf ? VERDICT_WARNED : VERDICT_ACCEPTED;
}

static enum verdict otlp_classify(const struct http_response *response)
{
	switch (response->status) {
	// The specification names these for a retry.
	case 429:
	case 502:
	case 503:
	case 504:
	// It would drop the window on these. But they mean that no receiver has looked at it, and
	// that the right URL or credentials will get it through.
	case 401:
	case 403:
	case 404:
	case 405:
	case 407:
	case 408:
		return VERDICT_RETRY;
	default:
		if (response->status / 100 == 2)
			return classify_success(response);
		return response->status >= 400 ? VERDICT_INVALID : VERDICT_RETRY;
	}
}

const struct exporter_ops otlp_exporter = {
	.server_name = "the OTLP/HTTP receiver",
	.url_path = "/v1development/profiles",
	.encode = otlp_encode,
	.send = otlp_send,
	.classify = otlp_classify,
};
