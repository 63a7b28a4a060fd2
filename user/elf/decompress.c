#include "elf/decompress.h"

#include <errno.h>
#include <lzma.h>
#include <zlib.h>

#include "base/numbers.h"
#include "os/optional_library.h"

#define LIBDEFLATE "libdeflate.so.0"
#define LIBZSTD "libzstd.so.1"
#define XZ_MEMORY_LIMIT (256 * MIB)
#define XZ_STEP (256 * KIB)

static struct {
	void *(*libdeflate_alloc_decompressor)(void);
	int (*libdeflate_zlib_decompress)(void *state, const void *in, size_t in_size, void *out,
					  size_t out_size, size_t *made);
	size_t (*ZSTD_decompress)(void *out, size_t out_size, const void *in, size_t in_size);
	void *deflate_state;
} optional;

void decompress_load_libraries(void)
{
	if (!optional.deflate_state &&
	    LOAD_OPTIONAL(optional, LIBDEFLATE, libdeflate_alloc_decompressor) &&
	    LOAD_OPTIONAL(optional, LIBDEFLATE, libdeflate_zlib_decompress))
		optional.deflate_state = optional.libdeflate_alloc_decompressor();
	(void)LOAD_OPTIONAL(optional, LIBZSTD, ZSTD_decompress);
}

int decompress_zlib(const void *in, size_t in_size, void *out, size_t out_size, struct error *err)
{
	uLongf made = out_size;
	bool whole;

	if (optional.deflate_state)
		whole = !optional.libdeflate_zlib_decompress(optional.deflate_state, in, in_size,
							     out, out_size, NULL);
	else
		whole = uncompress(out, &made, in, in_size) == Z_OK && made == out_size;
	return whole ? 0 : error_say(err, -EBADMSG, "its zlib data is damaged");
}

int decompress_zstd(const void *in, size_t in_size, void *out, size_t out_size, struct error *err)
{
	if (!optional.ZSTD_decompress) {
		error_say(err, -ENOTSUP, "zstd compression is not supported without " LIBZSTD);
		return error_remedy(err, -ENOTSUP,
				    "Install libzstd1 and use a sonde that is not static, or run "
				    "`objcopy --decompress-debug-sections` on the file.");
	}
	if (optional.ZSTD_decompress(out, out_size, in, in_size) != out_size)
		return error_say(err, -EBADMSG, "its zstd data is damaged");
	return 0;
}

int decompress_xz(const void *in, size_t in_size, struct buffer *out, size_t max_size,
		  struct error *err)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret ret = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);

	stream.next_in = in;
	stream.avail_in = in_size;
	while (ret == LZMA_OK && stream.total_out <= max_size) {
		stream.next_out = VEC_GROW(out, XZ_STEP);
		stream.avail_out = XZ_STEP;
		ret = lzma_code(&stream, LZMA_FINISH);
		out->count -= stream.avail_out;
	}
	lzma_end(&stream);
	if (ret == LZMA_OK)
		return error_say(err, -EFBIG, "it expands to more than %zu MiB", max_size / MIB);
	return ret == LZMA_STREAM_END ? 0 : error_say(err, -EBADMSG, "its xz data is damaged");
}
