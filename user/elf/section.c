#include "elf/section.h"

#include <endian.h>

#include "base/buffer.h"
#include "base/text.h"
#include "elf/decompress.h"
#include "elf/section_cache.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define GNU_MAGIC "ZLIB"

static bool find(const struct elf_file *file, const char *name, GElf_Shdr *header, bool *is_gnu)
{
	char old_name[64];

	*is_gnu = false;
	if (elf_file_section(file, name, header))
		return true;
	*is_gnu = true;
	snprintf(old_name, sizeof(old_name), ".z%s", name + 1);
	return text_starts_with(name, ".debug_") && elf_file_section(file, old_name, header);
}

bool section_exists(const struct elf_file *file, const char *name)
{
	bool is_gnu;

	return find(file, name, NULL, &is_gnu);
}

// Returns the ELFCOMPRESS_ type.
static uint32_t read_compression(const struct elf_file *file, bool is_gnu, struct cursor *stored,
				 size_t *size)
{
	if (is_gnu) {
		const void *magic = cursor_take(stored, strlen(GNU_MAGIC));

		stored->failed |= magic && memcmp(magic, GNU_MAGIC, strlen(GNU_MAGIC)) != 0;
		*size = be64toh(CURSOR_READ(stored, uint64_t));
		return ELFCOMPRESS_ZLIB;
	}
	if (elf_file_is_32_bit(file)) {
		Elf32_Chdr header = CURSOR_READ(stored, Elf32_Chdr);

		*size = header.ch_size;
		return header.ch_type;
	}
	Elf64_Chdr header = CURSOR_READ(stored, Elf64_Chdr);

	*size = header.ch_size;
	return header.ch_type;
}

static int inflate_into_cache(uint32_t type, struct cursor stored, size_t size, const uint8_t **out,
			      struct error *err)
{
	uint8_t *bytes = section_cache_reserve(size);

	if (!bytes) {
		error_say(err, -EFBIG, "%zu MiB do not fit in the worker's memory limit",
			  size >> 20);
		return error_remedy(err, -EFBIG,
				    "Raise the agent's --max-memory, or run `objcopy "
				    "--decompress-debug-sections` on the file.");
	}
	int ret = (type == ELFCOMPRESS_ZLIB ? decompress_zlib : decompress_zstd)(
		stored.next, stored.left, bytes, size, err);

	if (ret)
		section_cache_release(bytes);
	else
		*out = bytes;
	return ret;
}

static int expand(const struct elf_file *file, uint64_t file_offset, bool is_gnu,
		  struct section *section, struct error *err)
{
	struct section_key key = { .file_offset = file_offset };
	struct cursor stored = cursor_over(section->bytes, section->size);
	size_t size;
	uint32_t type = read_compression(file, is_gnu, &stored, &size);

	if (stored.failed || !size)
		return error_say(err, -EBADMSG, "its compression header is damaged");
	if (type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD)
		return error_say(err, -ENOTSUP, "compression type %u is not supported", type);

	bool has_key = elf_file_identity(file, &key.file);
	const uint8_t *bytes = has_key ? section_cache_find(&key, &size) : NULL;
	int ret = bytes ? 0 : inflate_into_cache(type, stored, size, &bytes, err);

	if (ret)
		return ret;
	if (has_key)
		section_cache_publish(bytes, &key);
	section->bytes = bytes;
	section->size = size;
	section->owned = true;
	return 0;
}

int section_load(const struct elf_file *file, const char *name, struct section *out,
		 struct error *err)
{
	size_t file_size;
	const uint8_t *bytes = elf_file_bytes(file, &file_size);
	GElf_Shdr header;
	bool is_gnu;

	*out = (struct section){ 0 };
	if (!find(file, name, &header, &is_gnu))
		return error_say(err, -ENOENT, "there is no %s section", name);
	if (header.sh_offset > file_size || header.sh_size > file_size - header.sh_offset)
		return error_say(err, -EBADMSG, "the file is cut short inside %s", name);

	struct section section = {
		.bytes = bytes + header.sh_offset,
		.size = header.sh_size,
		.elf_addr = header.sh_addr,
	};

	if (is_gnu || (header.sh_flags & SHF_COMPRESSED)) {
		int ret = expand(file, header.sh_offset, is_gnu, &section, err);

		if (ret)
			return error_wrap(err, ret, "%s", name);
	}
	*out = section;
	return 0;
}

// Keeps a copy if there is room.
static void offer_to_cache(const struct section_key *key, const struct buffer *contents)
{
	uint8_t *bytes = contents->count ? section_cache_reserve(contents->count) : NULL;

	if (!bytes)
		return;
	memcpy(bytes, contents->items, contents->count);
	section_cache_publish(bytes, key);
	section_cache_release(bytes);
}

int section_unpack_xz(const struct elf_file *file, const char *name, size_t max_size,
		      struct buffer *out, struct error *err)
{
	AUTO(section_release) struct section packed = { 0 };
	struct section_key key = { .is_xz = true };
	GElf_Shdr header;
	size_t size;
	int ret = section_load(file, name, &packed, err);

	if (ret)
		return ret;
	if (!elf_file_identity(file, &key.file) || !elf_file_section(file, name, &header))
		return decompress_xz(packed.bytes, packed.size, out, max_size, err);
	key.file_offset = header.sh_offset;
	const uint8_t *kept = section_cache_find(&key, &size);

	if (kept) {
		buffer_put(out, kept, size);
		section_cache_release(kept);
		return 0;
	}
	ret = decompress_xz(packed.bytes, packed.size, out, max_size, err);
	if (!ret)
		offer_to_cache(&key, out);
	return ret;
}

void section_release(struct section *section)
{
	if (section->owned)
		section_cache_release(section->bytes);
	*section = (struct section){ 0 };
}

const char *section_string(const struct section *section, uint64_t offset)
{
	if (offset >= section->size || !memchr(section->bytes + offset, 0, section->size - offset))
		return NULL;
	return (const char *)section->bytes + offset;
}
