#include "unwind/file_rules.h"

#include "base/numbers.h"
#include "elf/section.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/landmarks.h"
#include "unwind/rule_page.h"

// Shorter gaps between the entries of a table are padding.
#define MIN_CODE_GAP_BYTES 16

struct file_rules {
	struct elf_file *file;
	struct cfi *eh_frame;
	bool sought_debug_frame;
	struct elf_file *debug_file;
	struct cfi *debug_frame;
};

// The part of an executable segment that lies in the page being written.
struct stretch {
	struct page_writer *writer;
	uint64_t start; // ELF addresses
	uint64_t end;
	uint32_t page_offset; // of `start`
};

struct file_rules *file_rules_create(struct elf_file *file)
{
	struct file_rules *rules = NEW(struct file_rules);

	rules->file = file;
	rules->eh_frame = cfi_create(file, FDE_EH_FRAME);
	return rules;
}

void file_rules_destroy(struct file_rules *rules)
{
	if (!rules)
		return;
	cfi_destroy(rules->eh_frame);
	cfi_destroy(rules->debug_frame);
	if (rules->debug_file)
		elf_file_destroy(rules->debug_file);
	elf_file_destroy(rules->file);
	free(rules);
}

static bool has_debug_frame(const struct elf_file *file)
{
	return section_exists(file, ".debug_frame");
}

static struct cfi *debug_frame_of(struct file_rules *rules, const struct debug_search *search)
{
	struct debug_search for_frames = *search;
	struct debug_file found;

	if (rules->sought_debug_frame)
		return rules->debug_frame;
	rules->sought_debug_frame = true;
	rules->debug_frame = cfi_create(rules->file, FDE_DEBUG_FRAME);
	for_frames.is_useful = has_debug_frame;
	if (!rules->debug_frame && !debug_file_find(rules->file, &for_frames, &found, NULL)) {
		rules->debug_file = found.elf;
		rules->debug_frame = cfi_create(found.elf, FDE_DEBUG_FRAME);
	}
	return rules->debug_frame;
}

static void set_rule(void *context, uint64_t start, uint64_t end, const struct frame_rule *rule)
{
	const struct stretch *stretch = context;

	start = MAX(start, stretch->start);
	end = MIN(end, stretch->end);
	if (start < end)
		page_writer_set(stretch->writer,
				stretch->page_offset + (uint32_t)(start - stretch->start),
				stretch->page_offset + (uint32_t)(end - stretch->start), rule);
}

static bool find_in(struct cfi *cfi, uint64_t elf_addr, struct frame_rule *rule, uint64_t *end)
{
	uint64_t own_end = UINT64_MAX;
	bool found = cfi && cfi_find(cfi, elf_addr, rule, &own_end);

	*end = MIN(*end, own_end);
	return found;
}

static void write_stretch(struct file_rules *rules, const struct debug_search *search,
			  struct stretch *stretch)
{
	struct rule_sink sink = { set_rule, stretch };
	struct frame_rule rule;

	for (uint64_t addr = stretch->start, end; addr < stretch->end; addr = end) {
		end = UINT64_MAX;
		if (find_in(rules->eh_frame, addr, &rule, &end) ||
		    find_in(end - addr < MIN_CODE_GAP_BYTES ? rules->debug_frame
							    : debug_frame_of(rules, search),
			    addr, &rule, &end))
			set_rule(stretch, addr, end, &rule);
	}
	landmarks_find(rules->file, stretch->start, stretch->end, sink);
}

void file_rules_write_page(struct file_rules *rules, uint64_t file_offset,
			   const struct debug_search *search, struct buffer *out)
{
	const GElf_Ehdr *header = elf_file_header(rules->file);
	bool is_native =
		header->e_machine == NATIVE_MACHINE && header->e_ident[EI_CLASS] == ELFCLASS64;
	struct page_writer writer = { 0 };
	size_t count;
	const GElf_Phdr *segment = elf_file_segments(rules->file, &count);

	for (; count && is_native; count--, segment++) {
		uint64_t first = MAX(file_offset, segment->p_offset);
		uint64_t last =
			MIN(file_offset + RULE_PAGE_BYTES, segment->p_offset + segment->p_filesz);
		uint64_t bias = segment->p_vaddr - segment->p_offset;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && first < last)
			write_stretch(rules, search,
				      &(struct stretch){ &writer, first + bias, last + bias,
							 (uint32_t)(first - file_offset) });
	}
	page_writer_finish(&writer, out);
}
