// Pyroscope's push API. A part is a request with one pprof profile of one series, within the
// server's default limits. Protobuf messages that are joined end to end make one with all their
// series.
#include <endian.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "export/exporter_list.h"
#include "export/parts.h"
#include "export/pyroscope/series.h"
#include "format/pprof.h"
#include "profile/excerpt.h"
#include "push.pb-c.h"

// Of the pprof in a request, before compression. The server's own limit is 4 MiB, but its rate
// limiter never lets more than 2 MiB pass at once.
#define MAX_BYTES MIB
#define MAX_SAMPLES 16000
// The server would cut a deeper stack at its leaf.
#define MAX_DEPTH 1000

struct series_encoder {
	const struct profile *window;
	const struct family *family;
	const struct series *series;
	struct buffer *parts;
	uint64_t part_count;
};

static size_t inflated_size(const struct buffer *gzip)
{
	uint32_t size;

	memcpy(&size, gzip->items + gzip->count - sizeof(size), sizeof(size));
	return le32toh(size);
}

static void append_part(struct buffer *parts, const struct series *series,
			const struct buffer *pprof)
{
	AUTO_VEC VEC(Pyroscope__Label) labels = { 0 };
	AUTO_VEC VEC(Pyroscope__Label *) pointers = { 0 };
	Pyroscope__RawProfile raw = PYROSCOPE__RAW_PROFILE__INIT;
	Pyroscope__Series message = PYROSCOPE__SERIES__INIT;
	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;

	for (struct cursor texts = series->labels; texts.left;) {
		VEC_PUSH(&labels, PYROSCOPE__LABEL__INIT);
		VEC_LAST(&labels)->name = (char *)cursor_string(&texts);
		VEC_LAST(&labels)->value = (char *)cursor_string(&texts);
	}
	VEC_FOREACH(label, &labels)
		VEC_PUSH(&pointers, label);
	raw.pprof = (ProtobufCBinaryData){ pprof->count, pprof->items };
	message.n_labels = pointers.count;
	message.labels = pointers.items;
	message.n_profiles = 1;
	message.profiles = (Pyroscope__RawProfile *[]){ &raw };
	request.n_series = 1;
	request.series = (Pyroscope__Series *[]){ &message };
	uint32_t id = (uint32_t)crc32_z(0, series->labels.next, series->labels.left);
	size_t size = pyroscope__push_request__get_packed_size(&request);

	pyroscope__push_request__pack(&request,
				      parts_append(parts, id, inflated_size(pprof), size));
}

static int write_pprof(const struct series_encoder *encoder, const uint32_t *samples, size_t count,
		       struct buffer *out, struct error *err)
{
	// Two frames are left for the mark of a cut, and for the process.
	static const struct excerpt_style style = { MAX_DEPTH - 2, .process_as_root = true };
	AUTO_DESTROY(profile)
	struct profile *part = excerpt_make(encoder->window, samples, count, &style);

	family_narrow(encoder->family, part);
	// The server may take two profiles of one series and one millisecond for duplicates.
	part->time_ns = (int64_t)((uint64_t)part->time_ns + encoder->part_count * NS_PER_MS);
	return pprof_write_untimed(part, out, err);
}

// Halves the samples until each half is within the limits.
static int encode_samples(struct series_encoder *encoder, const uint32_t *samples, size_t count,
			  struct error *err)
{
	AUTO_BUFFER struct buffer pprof = { 0 };
	int ret = count > MAX_SAMPLES ? 0 : write_pprof(encoder, samples, count, &pprof, err);

	if (ret)
		return ret;
	if (!pprof.count || (count > 1 && inflated_size(&pprof) > MAX_BYTES)) {
		VEC_FREE(&pprof);
		return encode_samples(encoder, samples, count / 2, err)
			       ?: encode_samples(encoder, samples + count / 2, count - count / 2,
						 err);
	}
	append_part(encoder->parts, encoder->series, &pprof);
	encoder->part_count++;
	return 0;
}

static int encode_family(const struct profile *window, const struct family *family,
			 const struct label_pairs *labels, struct buffer *parts, struct error *err)
{
	AUTO(series_list_free) struct series_list list = { 0 };
	int ret = 0;

	series_list_make(&list, window, family, labels);
	VEC_FOREACH(series, &list.series) {
		struct series_encoder encoder = { window, family, series, .parts = parts };

		if (!ret && series->samples.count)
			ret = encode_samples(&encoder, series->samples.items, series->samples.count,
					     err);
	}
	return ret;
}

static int pyroscope_encode(const struct profile *window, const struct label_pairs *labels,
			    struct buffer *parts, struct error *err)
{
	AUTO(family_list_free) struct family_list families = { 0 };
	int ret = 0;

	family_list_make(&families, window);
	VEC_FOREACH(family, &families)
		ret = ret ?: encode_family(window, family, labels, parts, err);
	return ret;
}

static struct http_response pyroscope_send(struct http_client *client, const struct buffer *body)
{
	return http_post(client, "application/proto", body);
}

static enum verdict pyroscope_classify(const struct http_response *response)
{
	// An error code of the Connect protocol. A 400 without it is a proxy's, whatever the
	// request.
	static const char invalid[] = "\"invalid_argument\"";

	switch (response->status) {
	case 400:
		// The server has kept the valid series of such a request, so none may be sent
		// again.
		return memmem(response->body.next, response->body.left, invalid, strlen(invalid))
			       ? VERDICT_INVALID
			       : VERDICT_RETRY;
	case 413:
		return VERDICT_TOO_LARGE;
	case 429:
		return VERDICT_THROTTLED;
	default:
		return response->status / 100 == 2 ? VERDICT_ACCEPTED : VERDICT_RETRY;
	}
}

const struct exporter_ops pyroscope_exporter = {
	.server_name = "Pyroscope",
	.url_path = "/push.v1.PusherService/Push",
	.max_request_bytes = MAX_BYTES,
	.encode = pyroscope_encode,
	.send = pyroscope_send,
	.classify = pyroscope_classify,
};
