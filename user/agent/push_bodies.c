#include "agent/push_bodies.h"

#include <endian.h>

#include "agent/excerpt.h"
#include "agent/series.h"
#include "base/clock.h"
#include "format/pprof.h"
#include "push.pb-c.h"

struct packer {
	struct push_bodies *bodies;
	const struct profile *profile;
	size_t last_bytes; // in the last body, before compression
	const struct series *series;
	int64_t parts; // of that series so far
};

// Messages that follow each other are one message, with the series of all.
static void append_series(struct buffer *body, const struct label_pairs *pairs,
			  const struct buffer *pprof)
{
	AUTO_FREE Pyroscope__Label *labels = mem_alloc(pairs->count, sizeof(*labels));
	AUTO_FREE Pyroscope__Label **pointers = mem_alloc(pairs->count, sizeof(void *));
	Pyroscope__RawProfile raw = PYROSCOPE__RAW_PROFILE__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;

	for (size_t i = 0; i < pairs->count; i++) {
		pyroscope__label__init(pointers[i] = &labels[i]);
		labels[i].name = (char *)pairs->items[i].key;
		labels[i].value = (char *)pairs->items[i].value;
	}
	raw.pprof = (ProtobufCBinaryData){ pprof->count, pprof->items };
	series.n_labels = pairs->count;
	series.labels = pointers;
	series.n_profiles = 1;
	series.profiles = (Pyroscope__RawProfile *[]){ &raw };
	request.n_series = 1;
	request.series = (Pyroscope__Series *[]){ &series };
	pyroscope__push_request__pack(
		&request, VEC_GROW(body, pyroscope__push_request__get_packed_size(&request)));
}

static size_t inflated_size(const struct buffer *gzip)
{
	uint32_t size;

	memcpy(&size, gzip->items + gzip->count - sizeof(size), sizeof(size));
	return le32toh(size);
}

static int encode(const struct packer *packer, const uint32_t *samples, size_t count,
		  struct buffer *out, struct error *err)
{
	// That leaves room for the mark of a cut, and for the process.
	static const struct excerpt_style style = { PUSH_MAX_DEPTH - 2, .process_as_root = true };
	AUTO_DESTROY(profile)
	struct profile *part = excerpt_make(packer->profile, samples, count, &style);

	// A server may take two profiles of one series and one millisecond for copies.
	part->time_ns = (int64_t)((uint64_t)part->time_ns + (uint64_t)packer->parts * NS_PER_MS);
	return pprof_write(part, out, err);
}

static int pack(struct packer *packer, const uint32_t *samples, size_t count, struct error *err)
{
	AUTO_BUFFER struct buffer pprof = { 0 };
	int ret = count > PUSH_MAX_SAMPLES ? 0 : encode(packer, samples, count, &pprof, err);

	if (ret)
		return ret;
	if (!pprof.count || (count > 1 && inflated_size(&pprof) > PUSH_MAX_BYTES)) {
		VEC_FREE(&pprof);
		return pack(packer, samples, count / 2, err)
			       ?: pack(packer, samples + count / 2, count - count / 2, err);
	}
	if (!packer->bodies->count || packer->last_bytes + inflated_size(&pprof) > PUSH_MAX_BYTES) {
		VEC_PUSH(packer->bodies, { 0 });
		packer->last_bytes = 0;
	}
	append_series(VEC_LAST(packer->bodies), &packer->series->labels, &pprof);
	packer->last_bytes += inflated_size(&pprof);
	packer->parts++;
	return 0;
}

int push_bodies_make(struct push_bodies *bodies, const void *pprof, size_t size,
		     const struct label_pairs *fixed, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	AUTO(series_list_free) struct series_list list = { 0 };
	int ret = pprof_read(pprof, size, &profile, err);
	struct packer packer = { .bodies = bodies, .profile = profile };

	if (ret || !profile_sample_count(profile) || !profile->sample_types.count)
		return ret;
	series_list_make(&list, profile, fixed);
	VEC_FOREACH(series, &list.series) {
		packer.series = series;
		packer.parts = 0;
		ret = ret ?: pack(&packer, series->samples.items, series->samples.count, err);
	}
	return ret;
}

void push_bodies_free(struct push_bodies *bodies)
{
	VEC_FOREACH(body, bodies)
		VEC_FREE(body);
	VEC_FREE(bodies);
}
