#include "agent/push_parts.h"

#include <endian.h>

#include "agent/excerpt.h"
#include "agent/series.h"
#include "base/clock.h"
#include "base/hash.h"
#include "format/pprof.h"
#include "push.pb-c.h"

struct packer {
	struct push_parts *parts;
	const struct profile *profile;
	const struct series *series;
	uint32_t number; // of that series' next part
};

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

static uint64_t hash_labels(const struct label_pairs *pairs)
{
	AUTO_BUFFER struct buffer text = { 0 };

	VEC_FOREACH(pair, pairs) {
		buffer_put_string(&text, pair->key);
		buffer_put_string(&text, pair->value);
	}
	return hash_bytes(text.items, text.count);
}

// A server may take two profiles of one series and one millisecond for copies.
static void shift_time(struct profile *profile, uint32_t part_number)
{
	profile->time_ns = (int64_t)((uint64_t)profile->time_ns + part_number * NS_PER_MS);
}

static int encode(const struct packer *packer, const uint32_t *samples, size_t count,
		  struct buffer *out, struct error *err)
{
	// That leaves room for the mark of a cut, and for the process.
	static const struct excerpt_style style = { PUSH_MAX_DEPTH - 2, .process_as_root = true };
	AUTO_DESTROY(profile)
	struct profile *part = excerpt_make(packer->profile, samples, count, &style);

	shift_time(part, packer->number);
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
	struct push_part part = { .pprof_bytes = inflated_size(&pprof),
				  .series = hash_labels(&packer->series->labels),
				  .number = packer->number++ };

	append_series(&part.message, &packer->series->labels, &pprof);
	VEC_APPEND(&part.samples, samples, count);
	VEC_PUSH(packer->parts, part);
	return 0;
}

int push_parts_make(struct push_parts *parts, const void *pprof, size_t size,
		    const struct label_pairs *fixed, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	AUTO(series_list_free) struct series_list list = { 0 };
	int ret = pprof_read(pprof, size, &profile, err);
	struct packer packer = { .parts = parts, .profile = profile };

	if (ret || !profile_sample_count(profile) || !profile->sample_types.count)
		return ret;
	series_list_make(&list, profile, fixed);
	VEC_FOREACH(series, &list.series) {
		packer.series = series;
		packer.number = 0;
		ret = ret ?: pack(&packer, series->samples.items, series->samples.count, err);
	}
	return ret;
}

void push_parts_free(struct push_parts *parts)
{
	VEC_FOREACH(part, parts) {
		VEC_FREE(&part->message);
		VEC_FREE(&part->samples);
	}
	VEC_FREE(parts);
}

// The rest of a series is numbered anew, and must not get the times of its parts that are done.
static uint32_t first_unused_number(const struct push_parts *parts)
{
	uint32_t unused = 0;
	uint32_t after_done = 0;
	bool has_rest = false;

	VEC_FOREACH(part, parts) {
		if (!part->number) {
			after_done = 0;
			has_rest = false;
		}
		if (part->is_done)
			after_done = part->number + 1;
		else
			has_rest = true;
		if (has_rest)
			unused = MAX(unused, after_done);
	}
	return unused;
}

int push_parts_write_rest(const struct push_parts *parts, const struct buffer *pprof,
			  struct buffer *out, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *whole = NULL;
	AUTO_VEC VEC(uint32_t) samples = { 0 };
	int ret = pprof_read(pprof->items, pprof->count, &whole, err);

	if (ret)
		return ret;
	VEC_FOREACH(part, parts) {
		if (!part->is_done)
			VEC_APPEND(&samples, part->samples.items, part->samples.count);
	}
	AUTO_DESTROY(profile)
	struct profile *rest =
		excerpt_make(whole, samples.items, samples.count, &(struct excerpt_style){ 0 });

	shift_time(rest, first_unused_number(parts));
	return pprof_write(rest, out, err);
}
