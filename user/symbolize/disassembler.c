#include "symbolize/disassembler.h"

#include "base/numbers.h"
#include "elf/go_table.h"
#include "elf/symbol_matches.h"
#include "os/capstone.h"

#define MAX_FUNCTION_BYTES (4 * MIB)
#define ARM64_INSTRUCTION_BYTES 4

static struct {
	__typeof__(cs_open) *cs_open;
	__typeof__(cs_close) *cs_close;
	__typeof__(cs_option) *cs_option;
	__typeof__(cs_malloc) *cs_malloc;
	__typeof__(cs_free) *cs_free;
	__typeof__(cs_disasm_iter) *cs_disasm_iter;
	bool is_loaded;
} library;

struct job {
	const struct elf_file *file;
	bool is_arm64;
	csh handle;
	cs_insn *decoded;
	VEC(uint64_t) wanted; // addresses
	VEC(uint64_t) leaves;
	struct address_batch starts; // of instructions, as the leaves show them
	struct symbol_matches *symbols;
	struct fde_index *unwind_table;
	struct go_table *go_table;
	struct buffer *reply;
};

void disassembler_load_library(void)
{
	library.is_loaded = LOAD_CAPSTONE(library, cs_open) && LOAD_CAPSTONE(library, cs_close) &&
			    LOAD_CAPSTONE(library, cs_option) &&
			    LOAD_CAPSTONE(library, cs_malloc) && LOAD_CAPSTONE(library, cs_free) &&
			    LOAD_CAPSTONE(library, cs_disasm_iter);
}

static void job_free(struct job *job)
{
	if (job->decoded) {
		library.cs_free(job->decoded, 1);
		library.cs_close(&job->handle);
	}
	VEC_FREE(&job->wanted);
	VEC_FREE(&job->leaves);
	if (job->symbols) {
		symbol_matches_destroy(job->symbols);
		fde_index_destroy(job->unwind_table);
	}
	if (job->go_table)
		go_table_destroy(job->go_table);
}

static int open_decoder(struct job *job, struct error *err)
{
	int machine = elf_file_header(job->file)->e_machine;
	GElf_Shdr text;

	job->is_arm64 = machine == EM_AARCH64;
	if (elf_file_section_header(job->file, ".text", &text) && text.sh_type == SHT_NOBITS) {
		error_say(err, -ENOENT, "only its debug file was found, which has no instructions");
		return error_remedy(err, -ENOENT,
				    "Put that build in a folder given by --debug-dir.");
	}
	if (!library.is_loaded) {
		error_say(err, -ENOSYS, "the Capstone library is not installed");
		return error_remedy(err, -ENOSYS, "Install libcapstone%d.", CS_API_MAJOR);
	}
	if ((!job->is_arm64 && machine != EM_X86_64 && machine != EM_386) ||
	    library.cs_open(job->is_arm64 ? CS_ARCH_ARM64 : CS_ARCH_X86,
			    job->is_arm64	? CS_MODE_LITTLE_ENDIAN
			    : machine == EM_386 ? CS_MODE_32
						: CS_MODE_64,
			    &job->handle))
		return error_say(err, -ENOEXEC,
				 "its code is for a processor other than x86 and arm64");
	library.cs_option(job->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (!job->is_arm64)
		library.cs_option(job->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	job->decoded = library.cs_malloc(job->handle);
	if (!job->decoded)
		mem_exhausted();
	return 0;
}

static uint64_t offset_of(const struct elf_file *file, uint64_t elf_addr)
{
	size_t size;
	const uint8_t *at = elf_file_bytes_at(file, elf_addr, &size);

	return at ? (uint64_t)(at - elf_file_bytes(file, &size)) : NO_TARGET;
}

// Where a call or a jump leads, if the instruction itself says so.
static uint64_t target_of(const struct job *job)
{
	const cs_detail *detail = job->decoded->detail;

	if (!memchr(detail->groups, CS_GRP_JUMP, detail->groups_count) &&
	    !memchr(detail->groups, CS_GRP_CALL, detail->groups_count))
		return NO_TARGET;
	if (!job->is_arm64)
		return detail->x86.op_count == 1 && detail->x86.operands[0].type == X86_OP_IMM
			       ? (uint64_t)detail->x86.operands[0].imm
			       : NO_TARGET;
	const cs_arm64_op *last = &detail->arm64.operands[MAX(detail->arm64.op_count, 1) - 1];

	return last->type == ARM64_OP_IMM ? (uint64_t)last->imm : NO_TARGET;
}

// After an x86 instruction that Capstone does not know, any guess at the next could be wrong. So
// decoding goes on only where one is known to start.
static uint64_t next_known_start(const struct job *job, uint64_t elf_addr)
{
	size_t next = batch_seek(job->starts, elf_addr + 1);

	if (job->is_arm64)
		return elf_addr + ARM64_INSTRUCTION_BYTES;
	return next < job->starts.count ? job->starts.elf_addrs[next] : UINT64_MAX;
}

static void decode_function(struct job *job, uint64_t start, const uint8_t *code, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct machine_instruction out = { offset_of(job->file, start) + done, start + done,
						   NO_TARGET, .starts_function = !done };
		const uint8_t *bytes = code + done;
		uint64_t elf_addr = out.elf_addr;
		size_t left = size - done;
		AUTO_FREE char *text = NULL;

		if (library.cs_disasm_iter(job->handle, &bytes, &left, &elf_addr, job->decoded)) {
			const cs_insn *decoded = job->decoded;
			uint64_t target = target_of(job);

			out.size = decoded->size;
			if (target != NO_TARGET && target - start >= size)
				out.target = offset_of(job->file, target);
			text = mem_printf(*decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
					  decoded->op_str);
		} else {
			out.size = (uint32_t)CLAMP(
				next_known_start(job, out.elf_addr) - out.elf_addr, 1, size - done);
			text = mem_printf("(%u bytes that Capstone cannot decode)", out.size);
		}
		buffer_put(job->reply, &out, sizeof(out));
		buffer_put_string(job->reply, text);
		done += out.size;
	}
}

static bool find_function(const struct job *job, size_t position, uint64_t *start, uint64_t *end)
{
	const struct symbol *symbol = symbol_matches_get(job->symbols, position, job->unwind_table);
	uint64_t elf_addr = job->wanted.items[position];
	struct go_function function;

	if (symbol && symbol->size) {
		*start = symbol->start;
		*end = symbol->start + symbol->size;
		return true;
	}
	if (!job->go_table || !go_table_find(job->go_table, elf_addr, &function))
		return fde_index_find(job->unwind_table, elf_addr, start, end);
	*start = function.start;
	*end = function.end;
	return true;
}

static void find_symbols(struct job *job, const struct sources *sources, struct address_batch batch)
{
	const struct elf_file *files[] = { sources->debug.elf, sources->binary, sources->mini };
	struct symbol_table table;

	job->unwind_table = fde_index_create(job->file, FDE_EH_FRAME);
	job->go_table = go_table_create(job->file);
	job->symbols = symbol_matches_create(batch);
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		if (files[i] && (symbol_table_open(files[i], SHT_SYMTAB, &table) ||
				 symbol_table_open(files[i], SHT_DYNSYM, &table)))
			symbol_matches_add(job->symbols, &table);
	}
}

int disassembler_run(const struct sources *sources, const struct code_point *points, size_t count,
		     struct buffer *reply, struct error *err)
{
	AUTO(job_free) struct job job = { sources->binary, .reply = reply };
	int ret = open_decoder(&job, err);
	uint64_t done_offset = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t elf_addr;

		if (!elf_file_offset_to_addr(job.file, points[i].file_offset, &elf_addr))
			continue;
		if (points[i].is_wanted)
			VEC_PUSH(&job.wanted, elf_addr);
		if (points[i].is_leaf)
			VEC_PUSH(&job.leaves, elf_addr);
	}
	if (ret || !job.wanted.count)
		return ret;
	struct address_batch batch = batch_arrange(job.wanted.items, job.wanted.count);

	job.starts = batch_arrange(job.leaves.items, job.leaves.count);
	find_symbols(&job, sources, batch);
	for (size_t i = 0; i < batch.count; i++) {
		uint64_t start;
		uint64_t end;
		size_t size;
		const uint8_t *code = find_function(&job, i, &start, &end)
					      ? elf_file_bytes_at(job.file, start, &size)
					      : NULL;

		if (!code || end - start > MIN(size, MAX_FUNCTION_BYTES) ||
		    offset_of(job.file, start) < done_offset)
			continue;
		decode_function(&job, start, code, end - start);
		done_offset = offset_of(job.file, start) + (end - start);
	}
	return 0;
}
