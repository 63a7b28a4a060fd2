#include "elf/section_cache.h"

#include <lzma.h>

#include "elf/section.h"
#include "tests/unit/files.h"

static struct section_key key_of(uint64_t inode)
{
	return (struct section_key){ .file.inode = inode };
}

static const uint8_t *add(uint64_t inode, size_t size)
{
	struct section_key key = key_of(inode);
	uint8_t *bytes = section_cache_reserve(size);

	section_cache_publish(bytes, &key);
	return bytes;
}

static bool has(struct section_key key, size_t size)
{
	size_t found_size = 0;
	const uint8_t *bytes = section_cache_find(&key, &found_size);

	if (bytes)
		section_cache_release(bytes);
	return bytes && found_size == size;
}

TEST(least_recently_used_section_makes_way)
{
	section_cache_trim(250);
	section_cache_release(add(1, 100));
	section_cache_release(add(2, 100));
	assert_true(has(key_of(1), 100));
	section_cache_release(add(3, 100));
	assert_true(has(key_of(1), 100));
	assert_false(has(key_of(2), 100));
	section_cache_trim(0);
	assert_false(has(key_of(1), 100));
}

TEST(section_in_use_stays_whatever_the_limit)
{
	const uint8_t *bytes = add(1, 100);

	section_cache_trim(0);
	assert_true(has(key_of(1), 100));
	section_cache_release(bytes);
	assert_false(has(key_of(1), 100));
}

TEST(file_that_was_rewritten_is_another)
{
	struct section_key rewritten = key_of(1);

	rewritten.file.changed_ns++;
	section_cache_trim(250);
	section_cache_release(add(1, 100));
	assert_false(has(rewritten, 100));
	section_cache_trim(0);
}

struct packed_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[8];
	uint8_t packed[256];
};

// Its section ".xz" holds that text.
static struct elf_file *open_packed(const char *text)
{
	struct packed_file image = {
		.header.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, HOST_BYTE_ORDER, EV_CURRENT },
		.header.e_version = EV_CURRENT,
		.header.e_shoff = offsetof(struct packed_file, sections),
		.header.e_shentsize = sizeof(Elf64_Shdr),
		.header.e_shnum = 3,
		.header.e_shstrndx = 1,
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct packed_file, names),
				 .sh_size = sizeof(image.names) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_offset = offsetof(struct packed_file, packed),
				 .sh_size = sizeof(image.packed) },
		.names = "\0.xz",
	};
	struct elf_file *file = NULL;
	size_t used = 0;

	assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, (const uint8_t *)text,
						 strlen(text) + 1, image.packed, &used,
						 sizeof(image.packed)),
			 LZMA_OK);
	put_file("packed", &image, sizeof(image));
	assert_int_equal(elf_file_create(open("packed", O_RDONLY), &file, NULL), 0);
	return file;
}

static char *unpack(const struct elf_file *file)
{
	struct buffer text = { 0 };

	assert_int_equal(section_unpack_xz(file, ".xz", 1000, &text, NULL), 0);
	return (char *)text.items;
}

TEST(xz_section_is_inflated_once)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = open_packed("symbols");
	struct section_key key = { .file_offset = offsetof(struct packed_file, packed),
				   .is_xz = true };
	size_t size;

	section_cache_trim(250);
	assert_new_string(unpack(file), "symbols");
	assert_true(elf_file_identity(file, &key.file));
	// A mark on the cache's copy shows where the next answer comes from.
	uint8_t *kept = (uint8_t *)section_cache_find(&key, &size);

	assert_non_null(kept);
	kept[0] = 'S';
	section_cache_release(kept);
	assert_new_string(unpack(file), "Symbols");
	section_cache_trim(0);
	assert_new_string(unpack(file), "symbols");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(least_recently_used_section_makes_way),
		cmocka_unit_test(section_in_use_stays_whatever_the_limit),
		cmocka_unit_test(file_that_was_rewritten_is_another),
		folder_test(xz_section_is_inflated_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
