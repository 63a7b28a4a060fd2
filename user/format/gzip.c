#include "format/gzip.h"

#define ZLIB_CONST
#include <errno.h>
#include <zlib.h>

#include "base/numbers.h"
#include "base/scope.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define STEP (256 * KIB)
// Higher levels take much longer on a profile and save little.
#define LEVEL 4
#define UNIX 3
#define FIXED_HEADER_BYTES 10
#define HAS_EXTRA 4 // in the header's fourth byte

bool gzip_is_compressed(const void *bytes, size_t size)
{
	return size >= 2 && !memcmp(bytes, "\x1f\x8b", 2);
}

// zlib counts in 32 bits, so it is given its input and its room a step at a time.
static int step(z_stream *stream, int (*convert)(z_stream *, int), int flush, const uint8_t *end,
		struct buffer *out)
{
	size_t left = (size_t)(end - stream->next_in);

	stream->avail_in = (uInt)MIN(left, STEP);
	stream->next_out = VEC_GROW(out, STEP);
	stream->avail_out = STEP;
	int status = convert(stream, left <= STEP ? flush : Z_NO_FLUSH);

	out->count -= stream->avail_out;
	return status;
}

int gzip_compress(const void *bytes, size_t size, const struct buffer *extra, struct buffer *out,
		  struct error *err)
{
	AUTO(deflateEnd) z_stream stream = { .next_in = size ? bytes : "" };
	const uint8_t *end = stream.next_in + size;
	int status =
		deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
	gz_header header = { .os = UNIX };

	if (status == Z_OK && extra && extra->count) {
		header.extra = extra->items;
		header.extra_len = (uInt)extra->count;
		status = deflateSetHeader(&stream, &header);
	}
	while (status == Z_OK)
		status = step(&stream, deflate, Z_FINISH, end, out);
	if (status != Z_STREAM_END)
		return error_say(err, -EIO, "cannot compress: %s", zError(status));
	return 0;
}

int gzip_inflate(const void *bytes, size_t size, size_t max_size, struct buffer *out,
		 struct error *err)
{
	AUTO(inflateEnd) z_stream stream = { .next_in = size ? bytes : "" };
	const uint8_t *start = stream.next_in;
	const uint8_t *end = start + size;
	size_t first = out->count;
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK) {
		status = step(&stream, inflate, Z_NO_FLUSH, end, out);
		if (out->count - first > max_size)
			return error_say(err, -EFBIG,
					 "it inflates to more than the limit of %zu MiB",
					 max_size / MIB);
		if (status == Z_STREAM_END && stream.next_in < end)
			status = inflateReset(&stream);
	}
	if (status == Z_BUF_ERROR)
		return error_say(err, -EBADMSG, "its gzip data is cut short at byte %zu", size);
	if (status != Z_STREAM_END)
		return error_say(err, -EBADMSG, "its gzip data is damaged before byte %td: %s",
				 stream.next_in - start, stream.msg ? stream.msg : zError(status));
	return 0;
}

struct cursor gzip_extra(const void *bytes, size_t size)
{
	struct cursor header = cursor_over(bytes, gzip_is_compressed(bytes, size) ? size : 0);
	const uint8_t *fixed = cursor_take(&header, FIXED_HEADER_BYTES);
	size_t length = fixed && (fixed[3] & HAS_EXTRA) ? CURSOR_READ(&header, uint16_t) : 0;

	return cursor_over(cursor_take(&header, length), length);
}
