#include "unwind/file_rules.h"

#include "base/numbers.h"
#include "elf/section.h"
#include "elf/v8.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/code_flow.h"
#include "unwind/ghc_rules.h"
#include "unwind/go_rules.h"
#include "unwind/rule_page.h"
#include "unwind/sframe.h"
#include "unwind/signatures.h"
#include "unwind/table_faults.h"
#include "unwind/v8_rules.h"

// Code without tables is read this far beyond a page, to take in the functions that cross it.
#define FLOW_MARGIN_BYTES (32 * KIB)
// Shorter gaps without tables are start-up code and stubs, even in a file that has V8.
#define MIN_V8_BYTES (4 * KIB)

struct file_rules {
	struct elf_file *file;
	struct decoder *decoder;
	uint64_t entry_point; // 0 if no process starts in this file
	uint64_t code_start;
	uint64_t code_end;
	struct cfi *eh_frame;
	struct go_table *go;
	struct sframe *sframe;
	bool sought_v8;
	bool has_v8;
	bool sought_debug_frame;
	struct elf_file *debug_file;
	struct cfi *debug_frame;
};

// The part of an executable segment that lies in the page being written.
struct page_range {
	struct page_writer *writer;
	uint64_t start; // ELF addresses
	uint64_t end;
	uint32_t page_offset; // of `start`
	uint64_t segment_start;
};

// Some linkers give a library the start of its code as an entry point.
static uint64_t true_entry_point(const struct elf_file *file)
{
	const GElf_Ehdr *header = elf_file_header(file);
	GElf_Shdr text;

	if (header->e_type == ET_EXEC || elf_file_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE)
		return header->e_entry;
	return elf_file_section_header(file, ".text", &text) && text.sh_addr != header->e_entry
		       ? header->e_entry
		       : 0;
}

struct file_rules *file_rules_create(struct elf_file *file, struct decoder *decoder)
{
	struct file_rules *rules = NEW(struct file_rules);

	rules->file = file;
	rules->entry_point = true_entry_point(file);
	elf_file_code_extent(file, &rules->code_start, &rules->code_end);
	rules->eh_frame = cfi_create(file, FDE_EH_FRAME);
	// A 32-bit file has only its .eh_frame, and frame pointers.
	if (elf_file_is_32_bit(file))
		return rules;
	rules->decoder = decoder;
	rules->go = go_table_create(file);
	rules->sframe = sframe_create(file);
	return rules;
}

void file_rules_destroy(struct file_rules *rules)
{
	if (!rules)
		return;
	cfi_destroy(rules->eh_frame);
	cfi_destroy(rules->debug_frame);
	go_table_destroy(rules->go);
	sframe_destroy(rules->sframe);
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
	const struct page_range *range = context;

	start = MAX(start, range->start);
	end = MIN(end, range->end);
	if (start < end)
		page_writer_set(range->writer,
				range->page_offset + (uint32_t)(start - range->start),
				range->page_offset + (uint32_t)(end - range->start), rule);
}

static bool is_padding(const struct elf_file *file, uint64_t start, uint64_t end)
{
	static const uint8_t fillers[] = { PADDING_BYTES };
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, start, &size);

	for (size_t i = 0; bytes && i < MIN(size, end - start); i++) {
		if (!memchr(fillers, bytes[i], sizeof(fillers)))
			return false;
	}
	return true;
}

// Found or not, the answer applies up to `*end`, which this only lowers.
static bool find_in_tables(struct file_rules *rules, const struct debug_search *search,
			   uint64_t elf_addr, struct frame_rule *rule, uint64_t *end)
{
	uint64_t own_end = UINT64_MAX;
	bool found = rules->eh_frame && cfi_find(rules->eh_frame, elf_addr, rule, &own_end);

	*end = MIN(*end, own_end);
	if (!found && rules->go) {
		found = go_rules_find(rules->go, rules->file, elf_addr, rule, &own_end);
		*end = MIN(*end, own_end);
	}
	// Go's .debug_frame says no more than its function table, and is costly to open.
	if (!found && !rules->go && !is_padding(rules->file, elf_addr, *end) &&
	    debug_frame_of(rules, search)) {
		found = cfi_find(rules->debug_frame, elf_addr, rule, &own_end) &&
			!ghc_rule_is_for_own_stack(rule);
		*end = MIN(*end, own_end);
	}
	if (!found && rules->sframe) {
		found = sframe_find(rules->sframe, elf_addr, rule, &own_end);
		*end = MIN(*end, own_end);
	}
	return found;
}

static bool has_v8(struct file_rules *rules)
{
	if (!rules->sought_v8)
		rules->has_v8 = v8_is_in(rules->file);
	rules->sought_v8 = true;
	return rules->has_v8;
}

static void derive_rules(struct file_rules *rules, const struct page_range *range, uint64_t start,
			 uint64_t end)
{
	start = MAX(start, rules->code_start);
	end = MIN(end, rules->code_end);
	struct page_range gap = *range;
	struct code_window window = { .elf_addr = start, .entry_point = rules->entry_point };

	if (!rules->decoder || start >= end || is_padding(rules->file, start, end))
		return;
	gap.start = start;
	gap.end = end;
	gap.page_offset += (uint32_t)(start - range->start);
	uint64_t first;
	uint64_t last;

	cfi_gap_around(rules->eh_frame, start, &first, &last);
	if (start == range->start)
		window.elf_addr -= MIN(FLOW_MARGIN_BYTES, start - MAX(first, range->segment_start));
	if (end == range->end && last > end)
		end += MIN(FLOW_MARGIN_BYTES, last - end);
	window.bytes = elf_file_bytes_at(rules->file, window.elf_addr, &window.size);
	window.size = MIN(window.size, end - window.elf_addr);
	if (!window.bytes)
		return;
	if (window.size >= MIN_V8_BYTES && has_v8(rules))
		v8_rules_derive(rules->decoder, &window, (struct rule_sink){ set_rule, &gap });
	else if (ghc_rules_apply_to(&window))
		ghc_rules_derive(rules->decoder, &window, (struct rule_sink){ set_rule, &gap });
	else
		code_flow_derive(rules->decoder, &window, (struct rule_sink){ set_rule, &gap });
}

static void write_row(struct file_rules *rules, struct page_range *range, uint64_t start,
		      uint64_t end, const struct frame_rule *rule)
{
	struct code_window row = { .elf_addr = start };

	set_rule(range, start, end, rule);
	row.bytes = elf_file_bytes_at(rules->file, start, &row.size);
	row.size = MIN(row.size, end - start);
	if (rules->decoder && row.size)
		table_faults_mend(rules->decoder, &row, rule, start != range->start,
				  (struct rule_sink){ set_rule, range });
}

static void write_range(struct file_rules *rules, const struct debug_search *search,
			struct page_range *range)
{
	uint64_t gap_start = range->start;
	struct frame_rule rule;

	for (uint64_t addr = range->start, end; addr < range->end; addr = end) {
		end = range->end;
		if (!find_in_tables(rules, search, addr, &rule, &end))
			continue;
		derive_rules(rules, range, gap_start, addr);
		write_row(rules, range, addr, end, &rule);
		gap_start = end;
	}
	derive_rules(rules, range, gap_start, range->end);
	// A table may say only after the first instruction that there is no caller.
	frame_rule_reset(&rule, RULE_STOP);
	if (rules->entry_point)
		set_rule(range, rules->entry_point, rules->entry_point + 1, &rule);
	signatures_find(rules->file, range->start, range->end,
			(struct rule_sink){ set_rule, range });
}

static bool is_native(const struct elf_file *file)
{
	return elf_file_header(file)->e_machine ==
	       (elf_file_is_32_bit(file) ? NARROW_MACHINE : NATIVE_MACHINE);
}

const struct elf_file *file_rules_file(const struct file_rules *rules)
{
	return rules->file;
}

void file_rules_write_page(struct file_rules *rules, uint64_t file_offset,
			   const struct debug_search *search, struct buffer *out)
{
	struct page_writer writer = { 0 };
	size_t count;
	const GElf_Phdr *segment = elf_file_segments(rules->file, &count);

	for (; count && is_native(rules->file); count--, segment++) {
		uint64_t first = MAX(file_offset, segment->p_offset);
		uint64_t last =
			MIN(file_offset + RULE_PAGE_BYTES, segment->p_offset + segment->p_filesz);
		uint64_t bias = segment->p_vaddr - segment->p_offset;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && first < last)
			write_range(rules, search,
				    &(struct page_range){ &writer, first + bias, last + bias,
							  (uint32_t)(first - file_offset),
							  segment->p_vaddr });
	}
	page_writer_finish(&writer, out);
}

// Of the bytes of .text, from 0 to 100.
static double coverage(const struct elf_file *file, const struct cfi *cfi)
{
	GElf_Shdr text;

	if (!cfi || !elf_file_section_header(file, ".text", &text))
		return cfi ? 100 : 0;
	return percent(cfi_covered_bytes(cfi, text.sh_addr, text.sh_addr + text.sh_size),
		       text.sh_size);
}

static void describe_table(const char *name, double covered, struct buffer *out)
{
	AUTO_FREE char *text = mem_printf("%s for %.0f%% of the code; ", name, covered);

	if (covered >= 1)
		buffer_put(out, text, strlen(text));
}

void file_rules_describe(struct file_rules *rules, const struct debug_search *search,
			 struct buffer *out)
{
	if (!is_native(rules->file)) {
		buffer_put_string(out, "none: it is not for this architecture");
		return;
	}
	if (rules->go) {
		buffer_put_string(out, "Go's function table");
		return;
	}
	describe_table(".eh_frame", coverage(rules->file, rules->eh_frame), out);
	double covered = coverage(rules->file, debug_frame_of(rules, search));

	describe_table(rules->debug_file ? "the debug file's .debug_frame" : ".debug_frame",
		       covered, out);
	GElf_Shdr text;

	if (rules->sframe && elf_file_section_header(rules->file, ".text", &text))
		describe_table(".sframe",
			       percent(sframe_covered_bytes(rules->sframe, text.sh_addr,
							    text.sh_addr + text.sh_size),
				       text.sh_size),
			       out);
	AUTO_FREE char *rest =
		mem_printf("%s by %s", out->count ? "the rest" : "no tables, so",
			   rules->decoder ? "reading the instructions"
			   : elf_file_is_32_bit(rules->file)
				   ? "frame pointers"
				   : "frame pointers, since Capstone is not installed");

	buffer_put_string(out, rest);
}
