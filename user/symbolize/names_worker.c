// The process that reads binaries for the symbolizer. Between requests it keeps only sections that
// it has decompressed.
#include "base/numbers.h"
#include "elf/decompress.h"
#include "elf/section_cache.h"
#include "elf/symtab.h"
#include "symbolize/lookup.h"
#include "symbolize/protocol.h"
#include "symbolize/symbolizer.h"

// For an offset that is in no segment.
#define NO_ADDRESS UINT64_MAX
#define MAX_KEPT_BYTES (32 * MIB)

static int open_sources(const struct served_request *served, const struct name_request *request,
			const char *build_id, struct sources *sources, struct error *err)
{
	if (request->kind == ADDRESS_KERNEL_TEXT)
		return sources_open_vmlinux(sources, served, build_id, err);
	if (request->is_recorded)
		return sources_open_recorded(sources, served, build_id, err);
	return sources_open(sources, served, err);
}

static int find_kernel_text(const struct elf_file *vmlinux, uint64_t *elf_addr, struct error *err)
{
	struct symbol_table symbols;

	symbol_table_open(vmlinux, SHT_SYMTAB, &symbols);
	// Global symbols come last.
	for (size_t i = symbols.count; i--;) {
		GElf_Sym symbol;
		const char *name = symbol_table_get(&symbols, i, &symbol);

		if (name && !strcmp(name, "_stext")) {
			*elf_addr = symbol.st_value;
			return 0;
		}
	}
	return error_say(err, -ENOEXEC, "the kernel's debug file has no _stext");
}

// A debug file's program headers have the binary's addresses but not its offsets. The segment is
// the one that would have been mapped with the size that the profile has.
static int find_mapped_segment(const struct elf_file *debug, const struct name_request *request,
			       uint64_t *bias, struct error *err)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(debug, &count);

	for (uint64_t page = 4 * KIB; page <= 64 * KIB; page *= 4) {
		for (const GElf_Phdr *at = segments; at < segments + count; at++) {
			uint64_t start = at->p_vaddr / page * page;

			if (at->p_type == PT_LOAD && (at->p_flags & PF_X) &&
			    roundup(at->p_vaddr + at->p_memsz, page) - start ==
				    request->mapping_size) {
				*bias = start - request->mapping_offset;
				return 0;
			}
		}
	}
	error_say(err, -ENOENT, "only its debug file was found, which cannot place this mapping");
	return error_remedy(err, -ENOENT, "Put the binary too in a folder given by --debug-dir.");
}

static bool is_only_debug_file(const struct elf_file *file)
{
	GElf_Shdr text;

	return elf_file_section_header(file, ".text", &text) && text.sh_type == SHT_NOBITS;
}

static int translate(const struct elf_file *binary, const struct name_request *request,
		     const uint64_t *asked, uint64_t *elf_addrs, struct error *err)
{
	bool by_segments = request->kind == ADDRESS_FILE_OFFSET;
	uint64_t bias = 0;
	int ret = 0;

	if (elf_file_header(binary)->e_type == ET_REL && !by_segments)
		return error_say(err, -ENOEXEC,
				 "an object file, which is not linked and has no addresses yet");
	if (request->kind == ADDRESS_KERNEL_TEXT) {
		ret = find_kernel_text(binary, &bias, err);
	} else if (by_segments && request->is_recorded && is_only_debug_file(binary)) {
		ret = find_mapped_segment(binary, request, &bias, err);
		by_segments = false;
	}
	for (size_t i = 0; i < request->address_count; i++) {
		elf_addrs[i] = asked[i] + bias;
		if (by_segments && !elf_file_offset_to_addr(binary, asked[i], &elf_addrs[i]))
			elf_addrs[i] = NO_ADDRESS;
	}
	return ret;
}

static void write_reply(struct lookup *lookup, const struct sources *sources, const uint64_t *asked,
			const uint64_t *elf_addrs, size_t count, struct buffer *reply)
{
	struct frame_table *table = &lookup->table;
	struct name_reply header = { .is_degraded = lookup->is_degraded,
				     .found_no_debug_file = sources->searched_in_vain };

	header.build_id = frame_table_string(table, elf_file_build_id(sources->binary));
	header.origin = frame_table_string(table, lookup->origin.message);
	header.remedy = frame_table_string(table, lookup->origin.remedy);
	header.string_count = pool_count(&table->strings);
	header.frame_count = (uint32_t)table->frames.count;
	buffer_put(reply, &header, sizeof(header));
	for (uint32_t i = 0; i < header.string_count; i++)
		buffer_put_string(reply, pool_get(&table->strings, i));
	buffer_put(reply, table->frames.items, table->frames.count * sizeof(*table->frames.items));
	for (size_t i = 0; i < count; i++) {
		size_t position = batch_seek(table->batch, elf_addrs[i]);
		struct address_reply answer = { .function_start = asked[i] };

		if (position < table->batch.count)
			answer = (struct address_reply){ table->spans[position],
							 lookup->function_starts[position] };
		buffer_put(reply, &answer, sizeof(answer));
	}
}

static int answer(struct served_request *served, struct buffer *reply, struct error *err)
{
	struct name_request request = CURSOR_READ(&served->body, struct name_request);
	const char *build_id = cursor_string(&served->body);
	size_t count = request.address_count;
	AUTO_FREE uint64_t *asked = mem_alloc(count, sizeof(*asked));
	AUTO_FREE uint64_t *elf_addrs = mem_alloc(count, sizeof(*elf_addrs));
	AUTO(sources_close) struct sources sources = { 0 };
	AUTO(lookup_free) struct lookup lookup = { 0 };

	cursor_read(&served->body, asked, count * sizeof(*asked));
	int ret = open_sources(served, &request, build_id, &sources, err);

	if (!ret && count)
		ret = translate(sources.binary, &request, asked, elf_addrs, err);
	if (ret)
		return ret;

	AUTO_FREE uint64_t *sorted = mem_copy(elf_addrs, count * sizeof(*sorted));
	struct address_batch batch = batch_arrange(sorted, count);

	if (batch.count && sorted[batch.count - 1] == NO_ADDRESS)
		batch.count--;
	if (count) {
		sources.skip_search = request.skip_search;
		lookup_run(&sources, batch, request.skip_dwarf, &lookup);
	} else {
		frame_table_init(&lookup.table, batch);
		error_say(&lookup.origin, 0, "not symbolized");
	}
	write_reply(&lookup, &sources, asked, elf_addrs, count, reply);
	return 0;
}

static int serve(void *context, struct served_request *served, struct buffer *reply,
		 struct error *err)
{
	(void)context;
	section_cache_trim(MIN(served->memory_limit / 4 * 3, MAX_KEPT_BYTES));
	return answer(served, reply, err);
}

void symbolizer_worker_main(int argc, char **argv)
{
	decompress_load_libraries();
	worker_serve(argc, argv, serve, NULL);
}
