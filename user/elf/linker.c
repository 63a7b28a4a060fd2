#include "elf/linker.h"

static bool mentions(const Elf_Data *comment, const char *text)
{
	return comment && comment->d_buf &&
	       memmem(comment->d_buf, comment->d_size, text, strlen(text));
}

enum linker linker_of(const struct elf_file *file)
{
	if (!file)
		return LINKER_UNKNOWN;
	if (elf_file_section(file, ".note.gnu.gold-version", NULL))
		return LINKER_GOLD;
	Elf_Scn *section = elf_file_section(file, ".comment", NULL);
	const Elf_Data *comment = section ? elf_rawdata(section, NULL) : NULL;

	if (mentions(comment, "LLD "))
		return LINKER_LLD;
	if (mentions(comment, "mold "))
		return LINKER_MOLD;
	return comment && comment->d_buf && !mentions(comment, "Linker:") ? LINKER_GNU
									  : LINKER_UNKNOWN;
}
