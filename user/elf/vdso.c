#include "elf/vdso.h"

#include "base/buffer.h"

#define X86_ENDBR64 0xfa1e0ff3
#define X86_JUMP_NEAR 0xe9
#define X86_JUMP_SHORT 0xeb

static bool is_vdso(const struct symbol_table *exports)
{
	uint64_t name = exports->count ? elf_file_dynamic_value(exports->file, DT_SONAME) : 0;

	return name && name < exports->names_size &&
	       !strcmp(exports->names + name, "linux-vdso.so.1");
}

// 0 unless the function starts with a jump.
static uint64_t find_target(const struct elf_file *file, const GElf_Sym *function)
{
	struct cursor code = elf_file_cursor_at(file, function->st_value);
	size_t size = code.left;
	struct cursor after_marker = code;
	int64_t distance;

	if (CURSOR_READ(&after_marker, uint32_t) == X86_ENDBR64)
		code = after_marker;
	uint8_t opcode = CURSOR_READ(&code, uint8_t);

	if (opcode == X86_JUMP_NEAR)
		distance = CURSOR_READ(&code, int32_t);
	else if (opcode == X86_JUMP_SHORT)
		distance = (int64_t)(CURSOR_READ(&code, uint8_t) ^ 0x80) - 0x80;
	else
		return 0;
	return function->st_value + (size - code.left) + (uint64_t)distance;
}

void vdso_name_jump_targets(const struct symbol_table *exports, const struct fde_index *functions,
			    struct symbol_matches *matches)
{
	if (!is_vdso(exports) || elf_file_header(exports->file)->e_machine != EM_X86_64)
		return;
	for (size_t i = 0; i < exports->count; i++) {
		GElf_Sym entry;
		const char *name = symbol_table_get(exports, i, &entry);
		uint64_t target = name && GELF_ST_TYPE(entry.st_info) == STT_FUNC
					  ? find_target(exports->file, &entry)
					  : 0;
		uint64_t end;

		if (!target || !fde_index_find(functions, target, &entry.st_value, &end) ||
		    entry.st_value != target)
			continue;
		entry.st_size = end - target;
		struct symbol symbol = symbol_from_entry(&entry, name);

		// A name of the target's own comes first.
		symbol.alias.is_marker = true;
		symbol_matches_add_one(matches, &symbol);
	}
}
