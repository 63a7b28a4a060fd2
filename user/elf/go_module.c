#include "elf/go_module.h"

#include "base/buffer.h"
#include "elf/relocations.h"

// Words of the table's header, after its first eight bytes.
enum {
	HEADER_TEXT = 2, // 0 from Go 1.26 on
	HEADER_NAMES_OFFSET = 3,
};

// Words of runtime.moduledata.
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS_SEARCHED = 52,
};

struct image {
	const struct elf_file *file;
	size_t word_size;
	struct relocations relocations; // read only if the linker left pointers blank
};

static uint64_t read_word(const struct image *image, uint64_t elf_addr, size_t index)
{
	uint64_t word_addr = elf_addr + index * image->word_size;
	const struct relocation *relocation = relocations_find(&image->relocations, word_addr);
	struct cursor cursor = elf_file_cursor_at(image->file, word_addr);

	if (relocation && relocation->addend)
		return relocation->addend;
	return image->word_size == 8 ? CURSOR_READ(&cursor, uint64_t)
				     : CURSOR_READ(&cursor, uint32_t);
}

// The table's magic number if its header is at `elf_addr`, or 0.
static uint32_t read_magic(const struct image *image, uint64_t elf_addr)
{
	struct cursor header = elf_file_cursor_at(image->file, elf_addr);
	uint32_t magic = CURSOR_READ(&header, uint32_t);
	uint16_t padding = CURSOR_READ(&header, uint16_t);
	uint8_t instruction_size = CURSOR_READ(&header, uint8_t);

	if ((magic != GO_1_18_MAGIC && magic != GO_1_20_MAGIC) || padding || !instruction_size ||
	    CURSOR_READ(&header, uint8_t) != image->word_size)
		return 0;
	return magic;
}

// Whether runtime.moduledata is at `elf_addr`. It starts with two pointers into the table.
static bool is_module_data(const struct image *image, uint64_t elf_addr)
{
	uint64_t table = read_word(image, elf_addr, MODULE_TABLE);

	return read_magic(image, table) &&
	       read_word(image, elf_addr, MODULE_NAMES) ==
		       table + read_word(image, table + 8, HEADER_NAMES_OFFSET);
}

static uint64_t search_segment(const struct image *image, const GElf_Phdr *segment)
{
	struct cursor words = elf_file_cursor_at(image->file, segment->p_vaddr);
	uint64_t end_addr = segment->p_vaddr + words.left;
	uint64_t previous = 0;

	cursor_take(&words, -segment->p_vaddr % image->word_size);
	while (!words.failed) {
		uint64_t elf_addr = end_addr - words.left - image->word_size;
		uint64_t word = image->word_size == 8 ? CURSOR_READ(&words, uint64_t)
						      : CURSOR_READ(&words, uint32_t);

		// The names follow the header closely.
		if (previous && word > previous && word - previous <= 256 &&
		    is_module_data(image, elf_addr))
			return elf_addr;
		previous = word;
	}
	return 0;
}

static uint64_t find_module_data(struct image *image)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(image->file, &count);
	GElf_Shdr own_section;

	if (elf_file_section(image->file, ".go.module", &own_section) &&
	    is_module_data(image, own_section.sh_addr))
		return own_section.sh_addr;
	while (count--) {
		const GElf_Phdr *segment = &segments[count];
		uint64_t found = segment->p_type == PT_LOAD && (segment->p_flags & PF_W)
					 ? search_segment(image, segment)
					 : 0;

		if (found)
			return found;
	}
	relocations_read(image->file, 0, UINT64_MAX, &image->relocations);
	VEC_FOREACH(relocation, &image->relocations.sorted) {
		if (is_module_data(image, relocation->elf_addr))
			return relocation->elf_addr;
	}
	return 0;
}

static uint64_t find_funcdata(const struct image *image, uint64_t module_data, uint64_t table)
{
	GElf_Shdr section;

	if (read_magic(image, table) == GO_1_18_MAGIC)
		return read_word(image, module_data, MODULE_FUNCDATA_1_18);
	// Since Go 1.26 fields come and go before it, but the table's end follows it.
	if (!read_word(image, table + 8, HEADER_TEXT) &&
	    elf_file_section(image->file, ".gopclntab", &section)) {
		for (size_t i = MODULE_FUNCDATA_1_18; i < MODULE_WORDS_SEARCHED; i++) {
			uint64_t funcdata = read_word(image, module_data, i);

			if (funcdata > table && funcdata - section.sh_addr < section.sh_size &&
			    read_word(image, module_data, i + 1) ==
				    section.sh_addr + section.sh_size)
				return funcdata;
		}
	}
	return read_word(image, module_data, MODULE_FUNCDATA_1_20);
}

static bool may_be_go(const struct elf_file *file)
{
	return !elf_file_header(file)->e_shnum || elf_file_section(file, ".gopclntab", NULL) ||
	       elf_file_section(file, ".go.buildinfo", NULL) ||
	       elf_file_section(file, ".note.go.buildid", NULL);
}

bool go_module_find(const struct elf_file *file, struct go_module *out)
{
	struct image image = { .file = file, .word_size = elf_file_is_32_bit(file) ? 4 : 8 };
	uint64_t module_data = may_be_go(file) ? find_module_data(&image) : 0;

	if (module_data) {
		out->table = read_word(&image, module_data, MODULE_TABLE);
		out->text = read_word(&image, module_data, MODULE_TEXT);
		out->funcdata = find_funcdata(&image, module_data, out->table);
	}
	relocations_free(&image.relocations);
	return module_data != 0;
}
