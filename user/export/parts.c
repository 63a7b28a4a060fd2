#include "export/parts.h"

#include <zlib.h>

#include "format/pprof.h"

#define MAGIC "sonde parts 1"

pthread_mutex_t encode_lock = PTHREAD_MUTEX_INITIALIZER;

static void append_checksum(struct buffer *out)
{
	buffer_put_u32(out, (uint32_t)crc32_z(0, out->items, out->count));
}

int parts_encode(const struct exporter_ops *ops, const struct profile *window,
		 const struct label_pairs *labels, struct buffer *out, struct error *err)
{
	bool has_samples = profile_sample_count(window) && window->sample_types.count;

	buffer_put_string(out, MAGIC);
	int ret = has_samples ? ops->encode(window, labels, out, err) : 0;

	append_checksum(out);
	return ret;
}

uint8_t *parts_append(struct buffer *out, uint32_t series, size_t plain_size, size_t size)
{
	buffer_put_u32(out, series);
	buffer_put_u32(out, (uint32_t)plain_size);
	buffer_put_u32(out, (uint32_t)size);
	return VEC_GROW(out, size);
}

static int encode_pprof(const struct exporter_ops *ops, const struct label_pairs *labels,
			struct buffer *window, struct error *err)
{
	struct profile *profile = NULL;

	pthread_mutex_lock(&encode_lock);
	int ret = pprof_read(window->items, window->count, &profile, err);

	window->count = 0;
	ret = ret ?: parts_encode(ops, profile, labels, window, err);
	profile_destroy(profile);
	mem_give_back();
	pthread_mutex_unlock(&encode_lock);
	return ret;
}

int parts_read(const struct exporter_ops *ops, const struct label_pairs *labels,
	       struct buffer *window, struct parts *out, struct error *err)
{
	bool is_encoded =
		window->count >= sizeof(MAGIC) && !memcmp(window->items, MAGIC, sizeof(MAGIC));
	int ret = is_encoded ? 0 : encode_pprof(ops, labels, window, err);

	if (ret)
		return ret;
	struct cursor cursor = cursor_over(window->items, window->count);

	cursor_take(&cursor, sizeof(MAGIC));
	while (!cursor.failed && cursor.left > sizeof(uint32_t)) {
		struct part part = { .series = CURSOR_READ(&cursor, uint32_t) };

		part.plain_size = CURSOR_READ(&cursor, uint32_t);
		part.size = CURSOR_READ(&cursor, uint32_t);
		part.bytes = cursor_take(&cursor, part.size);
		VEC_PUSH(out, part);
	}
	uint32_t checksum = CURSOR_READ(&cursor, uint32_t);

	if (cursor.failed ||
	    checksum != crc32_z(0, window->items, window->count - sizeof(checksum)))
		return error_say(err, -EBADMSG, "it is damaged or cut short");
	return 0;
}

void parts_write_unsent(const struct parts *parts, struct buffer *out)
{
	buffer_put_string(out, MAGIC);
	VEC_FOREACH(part, parts) {
		if (!part->is_done)
			memcpy(parts_append(out, part->series, part->plain_size, part->size),
			       part->bytes, part->size);
	}
	append_checksum(out);
}
