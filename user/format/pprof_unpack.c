#include "format/pprof_unpack.h"

#include <errno.h>

#include "format/gzip.h"
#include "format/read_limits.h"

#define SAMPLE_TAG (2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, size);
}

static void keep(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

static Pprof__Profile *unpack(const uint8_t *bytes, size_t size, struct arena *arena)
{
	ProtobufCAllocator allocator = { allocate, keep, arena };

	return pprof__profile__unpack(&allocator, size, bytes);
}

bool pprof_looks_like_text(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < MIN(size, 512); i++) {
		if (bytes[i] < ' ' && (!bytes[i] || !strchr("\n\r\t\x1b", bytes[i])))
			return false;
	}
	return true;
}

// What a file that is no profile looks like, or NULL.
static const char *other_kind(const uint8_t *bytes, size_t size)
{
	static const struct {
		const char *magic;
		const char *kind;
	} kinds[] = {
		{ "\177ELF", "an ELF binary" },
		{ "PERFILE2", "a perf.data file" },
		{ "PK\3\4", "a zip archive" },
		{ "\x28\xb5\x2f\xfd", "zstd data" },
		{ "\3757zXZ", "xz data" },
		{ "\x1f\x8b", "gzip data, compressed twice" },
		{ "\xff\xfe", "text in UTF-16" },
		{ "\xfe\xff", "text in UTF-16" },
		{ "\x1f\xef\xbf\xbd", "gzip data saved as text" },
	};

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		size_t length = strlen(kinds[i].magic);

		if (size >= length && !memcmp(bytes, kinds[i].magic, length))
			return kinds[i].kind;
	}
	return pprof_looks_like_text(bytes, size) ? "text" : NULL;
}

// Returns its tag.
static uint64_t skip_field(struct cursor *cursor)
{
	uint64_t tag = cursor_leb128(cursor, false);

	switch (tag & 7) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		cursor_leb128(cursor, false);
		break;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		cursor_take(cursor, 8);
		break;
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		cursor_take(cursor, cursor_leb128(cursor, false));
		break;
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		cursor_take(cursor, 4);
		break;
	default:
		break;
	}
	return tag;
}

static Pprof__Profile *unpack_without_samples(const uint8_t *bytes, size_t size,
					      struct arena *arena)
{
	AUTO_BUFFER struct buffer others = { 0 };

	for (struct cursor cursor = cursor_over(bytes, size); cursor.left;) {
		size_t start = size - cursor.left;
		uint64_t tag = skip_field(&cursor);

		if (cursor.failed || !(tag >> 3))
			return NULL;
		if (tag != SAMPLE_TAG)
			buffer_put(&others, bytes + start, size - cursor.left - start);
	}
	return unpack(others.items, others.count, arena);
}

static int refuse_size(const struct arena *arena, struct error *err)
{
	return error_say(err, -EFBIG, "decoding it takes more than the limit of %zu MiB",
			 arena->limit / MIB);
}

static int refuse_field(size_t start, struct error *err)
{
	return error_say(
		err, -EBADMSG,
		"it is damaged, or is no pprof profile: the field at byte %zu cannot be decoded",
		start);
}

// protobuf-c does not say where it failed. Each field of a message is a message too, so the first
// that fails on its own is the place.
static int locate_damage(const uint8_t *bytes, size_t size, struct arena *arena, struct error *err)
{
	struct cursor cursor = cursor_over(bytes, size);

	arena_free(arena);
	while (cursor.left) {
		size_t start = size - cursor.left;

		skip_field(&cursor);
		if (cursor.failed)
			return error_say(err, -EBADMSG,
					 "it is cut short, or is no pprof profile: the field at "
					 "byte %zu runs past the end at byte %zu",
					 start, size);
		if (!unpack(bytes + start, size - cursor.left - start, arena))
			return refuse_field(start, err);
		if (arena->used > MIB)
			arena_free(arena);
	}
	return error_say(err, -EBADMSG, "it is damaged, or is no pprof profile");
}

static int unpack_plain(const uint8_t *bytes, size_t size, struct arena *arena,
			Pprof__Profile **out, struct error *err)
{
	if (!size)
		return error_say(err, -EBADMSG, "it is empty");

	Pprof__Profile *message = unpack_without_samples(bytes, size, arena);

	if (message && message->n_string_table && !message->string_table[0].len) {
		*out = message;
		return 0;
	}
	const char *kind = other_kind(bytes, size);

	if (kind)
		return error_say(err, -EBADMSG, "it is %s, not a pprof profile", kind);
	if (arena->exceeded)
		return refuse_size(arena, err);
	if (!message)
		return locate_damage(bytes, size, arena, err);
	return error_say(err, -EBADMSG,
			 "it is cut short, or is no pprof profile: it has no string table that "
			 "starts with the empty string");
}

int pprof_unpack(const void *bytes, size_t size, struct pprof_file *file, struct error *err)
{
	if (size > MAX_FILE_SIZE)
		return error_say(err, -EFBIG, "it is larger than the limit of %zu MiB",
				 MAX_FILE_SIZE / MIB);
	if (gzip_is_compressed(bytes, size)) {
		int ret = gzip_inflate(bytes, size, MAX_INFLATED_SIZE, &file->inflated, err);

		if (ret)
			return ret;
		bytes = file->inflated.items;
		size = file->inflated.count;
	}
	file->plain = file->rest = cursor_over(bytes, size);
	file->of_sample.limit = file->arena.limit;
	return unpack_plain(bytes, size, &file->arena, &file->message, err);
}

int pprof_unpack_sample(struct pprof_file *file, const Pprof__Sample **out, struct error *err)
{
	*out = NULL;
	if (file->of_sample.used > 128 * KIB)
		arena_free(&file->of_sample);
	while (file->rest.left) {
		struct cursor field = file->rest;
		size_t start = file->plain.left - field.left;

		if (skip_field(&file->rest) != SAMPLE_TAG)
			continue;
		size_t size = field.left - file->rest.left;
		Pprof__Profile *one = unpack(cursor_take(&field, size), size, &file->of_sample);

		if (!one || !one->n_sample)
			return file->of_sample.exceeded ? refuse_size(&file->of_sample, err)
							: refuse_field(start, err);
		*out = one->sample[0];
		break;
	}
	return 0;
}

void pprof_file_free(struct pprof_file *file)
{
	arena_free(&file->arena);
	arena_free(&file->of_sample);
	VEC_FREE(&file->inflated);
}
