// Linkers order and size stubs as they like, so counting entries gives wrong names. Each stub is
// decoded instead: it jumps through a slot, and the slot's relocation names the function.
#include "elf/plt.h"

#include "base/buffer.h"
#include "base/numbers.h"
#include "elf/relocations.h"

static const char *const plt_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct stub {
	size_t position;
	uint64_t slot_addr; // 0 if unknown
};

static bool skip(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && !memcmp(code->next, bytes, size) && cursor_take(code, size);
}

static uint64_t decode_x86(const struct elf_file *file, uint64_t stub_addr)
{
	struct cursor code = elf_file_cursor_at(file, stub_addr);
	size_t size = code.left;
	bool is_64_bit = elf_file_header(file)->e_machine == EM_X86_64;

	skip(&code, is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb"); // endbr
	if (skip(&code, "\x41\xbb"))					  // mov $index, %r11d
		cursor_take(&code, sizeof(uint32_t));
	skip(&code, "\xf2");			   // bnd
	if (!is_64_bit && skip(&code, "\xff\xa3")) // jmp *offset(%ebx)
		return elf_file_dynamic_value(file, DT_PLTGOT) +
		       (uint64_t)CURSOR_READ(&code, int32_t);
	if (!skip(&code, "\xff\x25")) // jmp *slot
		return 0;
	if (!is_64_bit)
		return CURSOR_READ(&code, uint32_t);
	int32_t distance = CURSOR_READ(&code, int32_t);

	return stub_addr + (size - code.left) + (uint64_t)distance;
}

// Stubs take 8 or 16 bytes.
static uint64_t find_slot_x86(const struct elf_file *file, uint64_t plt_addr, uint64_t elf_addr)
{
	uint64_t offset = elf_addr - plt_addr;
	uint64_t slot_addr = decode_x86(file, elf_addr - offset % 8);

	return slot_addr ? slot_addr : decode_x86(file, elf_addr - offset % 16);
}

// A stub is `[bti c]; adrp x16, page; ldr x17, [x16, offset]; add; [autia1716]; br x17; [nop]`.
static uint64_t find_slot_arm64(const struct elf_file *file, uint64_t plt_addr, uint64_t elf_addr)
{
	const uint32_t bti_c = 0xd503245f;
	uint64_t here = elf_addr & ~(uint64_t)3;
	struct cursor code = elf_file_cursor_at(file, here);

	if (CURSOR_READ(&code, uint32_t) == bti_c)
		here += 4;
	for (uint64_t addr = here; addr >= plt_addr && here - addr < 24; addr -= 4) {
		code = elf_file_cursor_at(file, addr);
		uint32_t adrp = CURSOR_READ(&code, uint32_t);
		uint32_t ldr = CURSOR_READ(&code, uint32_t);

		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;
		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

		pages -= (pages & 1 << 20) << 1; // it has a sign
		return (addr & ~(uint64_t)0xfff) + (pages << 12) +
		       (uint64_t)(ldr >> 10 & 0xfff) * 8;
	}
	return 0;
}

static uint64_t find_slot(const struct elf_file *file, uint64_t plt_addr, uint64_t elf_addr)
{
	switch (elf_file_header(file)->e_machine) {
	case EM_X86_64:
	case EM_386:
		return find_slot_x86(file, plt_addr, elf_addr);
	case EM_AARCH64:
		return find_slot_arm64(file, plt_addr, elf_addr);
	default:
		return 0;
	}
}

static const char *find_ifunc(const struct symbol_table *symbols, uint64_t resolver_addr)
{
	struct alias best = { 0 };

	for (size_t i = 0; i < symbols->count; i++) {
		GElf_Sym symbol;
		const char *name = symbol_table_get(symbols, i, &symbol);

		if (!name || symbol.st_value != resolver_addr ||
		    GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		struct alias alias = symbol_from_entry(&symbol, name).alias;

		if (!best.name || alias_is_better(&alias, &best))
			best = alias;
	}
	return best.name;
}

void plt_find_stubs(const struct elf_file *file, const struct symbol_table *symbols,
		    struct address_batch batch,
		    void (*found)(void *context, size_t position, const char *target),
		    void *context)
{
	AUTO(relocations_free) struct relocations relocations = { 0 };
	AUTO_VEC VEC(struct stub) stubs = { 0 };
	struct symbol_table imports;
	uint64_t lowest = UINT64_MAX;
	uint64_t highest = 0;

	for (size_t i = 0; i < ARRAY_LEN(plt_sections); i++) {
		GElf_Shdr plt;

		if (!elf_file_section_header(file, plt_sections[i], &plt))
			continue;
		BATCH_FOREACH(position, batch, plt.sh_addr, plt.sh_addr + plt.sh_size) {
			uint64_t slot_addr =
				find_slot(file, plt.sh_addr, batch.elf_addrs[position]);

			VEC_PUSH(&stubs, { position, slot_addr });
			lowest = slot_addr ? MIN(lowest, slot_addr) : lowest;
			highest = MAX(highest, slot_addr);
		}
	}
	// A large library has many more relocations of other kinds, which few stubs use.
	if (highest)
		relocations_read_section(elf_file_section(file, ".rela.plt", NULL), lowest,
					 highest + 1, &relocations);
	VEC_FOREACH(stub, &stubs) {
		if (stub->slot_addr && !relocations_find(&relocations, stub->slot_addr)) {
			relocations_free(&relocations);
			relocations_read(file, lowest, highest + 1, &relocations);
			break;
		}
	}
	symbol_table_open(file, SHT_DYNSYM, &imports);
	VEC_FOREACH(stub, &stubs) {
		const struct relocation *slot = relocations_find(&relocations, stub->slot_addr);
		const char *target = NULL;
		GElf_Sym symbol;

		if (slot)
			target = slot->symbol ? symbol_table_get(&imports, slot->symbol, &symbol)
					      : find_ifunc(symbols, slot->addend);
		found(context, stub->position, target);
	}
}
