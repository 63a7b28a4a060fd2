#include "runtime/script/parts.h"

#include "base/hashmap.h"
#include "base/numbers.h"
#include "elf/fde_index.h"
#include "elf/relocations.h"

// Fewer than this may be bytes of other instructions that only look like jumps.
#define MIN_JUMPS_INTO_PART 8

static struct offset_range range_in_file(const struct elf_file *file, uint64_t elf_addr,
					 uint64_t size)
{
	size_t available = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, elf_addr, &available);
	uint64_t offset = bytes ? (uint64_t)(bytes - elf_file_bytes(file, &(size_t){ 0 })) : 0;

	return (struct offset_range){ offset, offset + (bytes ? MIN(size, available) : 0) };
}

uint64_t script_jump_target(const struct elf_file *file, const uint8_t *bytes, uint64_t elf_addr)
{
	int32_t word;

	if (elf_file_header(file)->e_machine == EM_AARCH64) {
		memcpy(&word, bytes, sizeof(word));
		return elf_addr % 4 || (uint32_t)word >> 26 != 5
			       ? 0
			       : elf_addr + (uint64_t)((int32_t)((uint32_t)word << 6) >> 4);
	}
	size_t opcode_bytes = bytes[0] == 0xe9 ? 1 : bytes[0] == 0x0f && bytes[1] >> 4 == 8 ? 2 : 0;

	memcpy(&word, bytes + opcode_bytes, sizeof(word));
	return opcode_bytes ? elf_addr + opcode_bytes + sizeof(word) + (uint64_t)word : 0;
}

// The cold parts of the function have no symbols. They are the functions, by the unwind tables,
// into whose middle it jumps.
static void find_cold_parts(const struct elf_file *file, const GElf_Sym *function,
			    struct script_facts *facts)
{
	AUTO_DESTROY(fde_index) struct fde_index *index = fde_index_create(file, FDE_EH_FRAME);
	AUTO(hashmap_free) struct hashmap jumps = { 0 }; // a count for each start
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, function->st_value, &size);
	size_t found = 1;

	for (size_t at = 0; bytes && at + 6 <= MIN(size, function->st_size); at++) {
		uint64_t target = script_jump_target(file, bytes + at, function->st_value + at);
		uint64_t start;
		uint64_t end;

		if (!target || target - function->st_value < function->st_size ||
		    !fde_index_find(index, target, &start, &end) || target == start)
			continue;
		uintptr_t count = (uintptr_t)hashmap_get(&jumps, start) + 1;

		hashmap_put(&jumps, start, (void *)count);
		if (count == MIN_JUMPS_INTO_PART && found < MAX_EVALUATION_RANGES)
			facts->evaluation[found++] = range_in_file(file, start, end - start);
	}
}

void script_find_functions(const struct symbol_table *exports, GElf_Sym evaluation,
			   const char *const *phases, struct script_facts *facts)
{
	facts->evaluation_addr = evaluation.st_value;
	facts->evaluation[0] =
		range_in_file(exports->file, evaluation.st_value, evaluation.st_size);
	find_cold_parts(exports->file, &evaluation, facts);
	for (size_t i = 0; i < MAX_PHASE_RANGES && phases[i]; i++) {
		GElf_Sym phase = symbol_table_find(exports, phases[i]);

		facts->phases[i] = range_in_file(exports->file, phase.st_value, phase.st_size);
	}
}

void script_set_generated_rule(const struct elf_file *file, struct generated_rule rule,
			       struct script_facts *facts)
{
	uint64_t start;
	uint64_t end;

	elf_file_code_extent(file, &start, &end);
	if (elf_file_header(file)->e_machine != EM_X86_64 || end - start > UINT32_MAX)
		return;
	rule.code_start = start;
	rule.code_bytes = (__u32)(end - start);
	facts->generated = rule;
}

// A program's own variables end at the thread pointer, or on arm64 start two words after it.
static int64_t offset_in_program(const struct elf_file *file, const GElf_Phdr *tls)
{
	uint64_t alignment = tls->p_align ?: 1;

	if (elf_file_header(file)->e_machine == EM_AARCH64)
		return (int64_t)((2 * sizeof(uint64_t) + alignment - 1) / alignment * alignment);
	return -(int64_t)((tls->p_memsz + alignment - 1) / alignment * alignment);
}

// Any relocation of one of a library's own variables leads to all of them.
static bool follow_relocation(const struct symbol_table *exports,
			      const struct relocation *relocation, struct tls_place *place)
{
	GElf_Sym symbol = { 0 };

	if (relocation->symbol && (!symbol_table_get(exports, relocation->symbol, &symbol) ||
				   symbol.st_shndx == SHN_UNDEF))
		return false;
	place->slot_addr = (__u32)relocation->elf_addr;
	place->offset = -(__s32)(uint32_t)((symbol.st_value + relocation->addend) & INT32_MAX);
	switch (relocation->type) {
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		place->model = TLS_MODULE;
		// An entry has a second word in glibc, and none in musl.
		place->entry_bytes =
			memmem(exports->names, exports->names_size, "GLIBC_", 6) ? 16 : 8;
		return true;
	// A descriptor's second word is an offset, if the library was loaded with the program.
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		place->slot_addr += sizeof(uint64_t);
		place->model = TLS_OFFSET;
		return true;
	case R_X86_64_TPOFF64:
	case R_AARCH64_TLS_TPREL:
		place->model = TLS_OFFSET;
		return true;
	default:
		return false;
	}
}

struct tls_place script_find_tls(const struct symbol_table *exports)
{
	AUTO(relocations_free) struct relocations relocations = { 0 };
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(exports->file, &count);
	const GElf_Phdr *tls = NULL;
	bool is_program = false;

	for (size_t i = 0; i < count; i++) {
		tls = segments[i].p_type == PT_TLS ? &segments[i] : tls;
		is_program |= segments[i].p_type == PT_INTERP;
	}
	if (!tls || tls->p_memsz > UINT16_MAX || tls->p_align > UINT16_MAX)
		return (struct tls_place){ 0 };
	struct tls_place place = { .model = TLS_FIXED,
				   .bytes = (__u16)tls->p_memsz,
				   .offset = (__s32)offset_in_program(exports->file, tls) };

	if (is_program)
		return place;
	relocations_read(exports->file, 0, UINT32_MAX, &relocations);
	VEC_FOREACH(relocation, &relocations.sorted) {
		if (follow_relocation(exports, relocation, &place))
			return place;
	}
	return (struct tls_place){ 0 };
}
