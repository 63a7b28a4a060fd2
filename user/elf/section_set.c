#include "elf/section_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

// A file whose sections each claim its first byte. The names follow the headers.
struct outline {
	Elf64_Ehdr header;
	Elf64_Shdr sections[];
};

static struct outline *make_outline(uint16_t machine, const section_name *names,
				    const struct section *sections, size_t count, size_t *size)
{
	size_t names_offset = sizeof(struct outline) + (2 + count) * sizeof(Elf64_Shdr);
	size_t names_size = count * sizeof(*names);
	struct outline *outline = mem_alloc(1, *size = names_offset + names_size);
	uint16_t used = 2;

	memcpy((char *)outline + names_offset, names, names_size);
	// The section of names has an empty name itself.
	outline->sections[1] = (Elf64_Shdr){ .sh_name = (uint32_t)names_size - 1,
					     .sh_type = SHT_STRTAB,
					     .sh_offset = names_offset,
					     .sh_size = names_size };
	for (size_t i = 0; i < count; i++) {
		if (sections[i].size)
			outline->sections[used++] =
				(Elf64_Shdr){ .sh_name = (uint32_t)(i * sizeof(*names)),
					      .sh_type = SHT_PROGBITS,
					      .sh_size = 1 };
	}
	outline->header = (Elf64_Ehdr){ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						     HOST_BYTE_ORDER, EV_CURRENT },
					.e_machine = machine,
					.e_version = EV_CURRENT,
					.e_shoff = sizeof(struct outline),
					.e_ehsize = sizeof(Elf64_Ehdr),
					.e_shentsize = sizeof(Elf64_Shdr),
					.e_shnum = used,
					.e_shstrndx = 1 };
	return outline;
}

// Older versions of libdw ask for a section's data, and newer ones for its raw data, which only a
// section that was read from a file has.
static bool point_at(Elf_Scn *section, const struct section *contents)
{
	Elf_Data *raw = elf_rawdata(section, NULL);
	Elf_Data *data = elf_getdata(section, NULL);

	if (!raw || !data)
		return false;
	raw->d_buf = data->d_buf = (void *)contents->bytes;
	raw->d_size = data->d_size = contents->size;
	return true;
}

Elf *section_set_open(uint16_t machine, const section_name *names, const struct section *sections,
		      size_t count)
{
	size_t size;
	struct outline *outline = make_outline(machine, names, sections, count, &size);

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)outline, size);
	bool is_whole = elf != NULL;

	for (size_t i = 0, index = 2; is_whole && i < count; i++)
		is_whole = !sections[i].size || point_at(elf_getscn(elf, index++), &sections[i]);
	if (is_whole)
		return elf;
	elf_end(elf);
	free(outline);
	return NULL;
}

void section_set_close(Elf *elf)
{
	char *outline = elf ? elf_rawfile(elf, NULL) : NULL;

	elf_end(elf);
	free(outline);
}
