#include "elf/code_search.h"

#include <sys/stat.h>

#include "base/numbers.h"

// The smallest that any architecture has.
#define PAGE_BYTES (4 * KIB)
#define MAX_PAGE_BYTES (64 * KIB)
#define MAX_SEARCHED_BYTES (512 * MIB)
#define MAX_COMPARED_BYTES GIB

static uint64_t page_start(uint64_t addr)
{
	return addr / PAGE_BYTES * PAGE_BYTES;
}

static bool is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
	       segment->p_filesz <= MAX_COMPARED_BYTES * 64;
}

// Extends the last part if it can, and drops one that is out of order.
static void add_part(struct code_parts *parts, struct code_part part)
{
	struct code_part *last = parts->count ? &parts->items[parts->count - 1] : NULL;

	if (part.start >= part.end || (last && part.start < last->end))
		return;
	if (last && last->end == part.start && last->elf_start == part.elf_start &&
	    last->file_offset - last->start == part.file_offset - part.start)
		last->end = part.end;
	else if (parts->count < MAX_CODE_PARTS)
		parts->items[parts->count++] = part;
}

// NULL unless an ELF file begins there. Mapping a hole of a file in memory would fill it, so the
// first bytes are read.
static struct elf_file *open_member(int fd, uint64_t start)
{
	struct elf_file *file = NULL;
	char magic[SELFMAG];

	if (pread(fd, magic, SELFMAG, (off_t)start) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG) &&
	    lseek(fd, (off_t)start, SEEK_SET) >= 0)
		elf_file_create(dup(fd), &file, NULL);
	return file;
}

static void add_member(const struct elf_file *file, uint64_t start, struct code_part mapping,
		       struct code_parts *out)
{
	uint64_t to_addr = mapping.start - mapping.file_offset;
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (const GElf_Phdr *at = segments; at < segments + count; at++) {
		uint64_t first = MAX(page_start(start + at->p_offset), mapping.file_offset);
		uint64_t end = MIN(roundup(start + at->p_offset + at->p_filesz, PAGE_BYTES),
				   mapping.end - to_addr);

		if (is_code(at) && start <= first && first < end)
			add_part(out, (struct code_part){ first + to_addr, end + to_addr,
							  first - start, start });
	}
}

// A member can be mapped only if it begins at a page. The search goes backwards, and ends at the
// first member that begins no later than the mapping.
void code_search_members(int fd, struct code_part mapping, struct code_parts *out)
{
	AUTO_VEC VEC(uint64_t) starts = { 0 };
	struct stat status;

	AUTO_DESTROY(elf_file) struct elf_file *outer = open_member(fd, 0);

	if (outer)
		add_member(outer, 0, mapping, out);
	if (out->count || fstat(fd, &status))
		return;
	uint64_t end =
		MIN(mapping.file_offset + (mapping.end - mapping.start), (uint64_t)status.st_size);

	for (uint64_t at = roundup(end, PAGE_BYTES);
	     at && at + MAX_SEARCHED_BYTES > end && starts.count < MAX_CODE_PARTS;) {
		at -= PAGE_BYTES;
		AUTO_DESTROY(elf_file) struct elf_file *file = open_member(fd, at);

		if (file)
			VEC_PUSH(&starts, at);
		if (file && at <= mapping.file_offset)
			break;
	}
	while (starts.count--) {
		AUTO_DESTROY(elf_file)
		struct elf_file *file = open_member(fd, starts.items[starts.count]);

		if (file)
			add_member(file, starts.items[starts.count], mapping, out);
	}
}

// `bias` is what the process adds to the file's addresses.
static void compare_segment(const struct elf_file *file, const GElf_Phdr *segment, uint64_t bias,
			    int memory_fd, struct code_part mapping, struct code_parts *out)
{
	uint64_t start = segment->p_vaddr + bias;
	uint64_t first = MAX(start, mapping.start);
	uint64_t end = MIN(MIN(start + segment->p_filesz, mapping.end), first + MAX_COMPARED_BYTES);
	uint8_t page[PAGE_BYTES];

	for (uint64_t at = first, size; at < end; at += size) {
		size_t left;
		const uint8_t *own = elf_file_bytes_at(file, at - bias, &left);

		size = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
		if (left < size || pread(memory_fd, page, size, (off_t)at) != (ssize_t)size)
			return;
		if (!memcmp(page, own, size))
			add_part(out, (struct code_part){ at, at + size,
							  at - start + segment->p_offset, 0 });
	}
}

// Several segments may share the page at which the anchor begins, so each is tried.
void code_search_copies(const struct elf_file *file, struct code_part anchor, int memory_fd,
			struct code_part mapping, struct code_parts *out)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (const GElf_Phdr *held = segments; held < segments + count && !out->count; held++) {
		uint64_t bias = anchor.start - anchor.file_offset + held->p_offset - held->p_vaddr;

		if (held->p_type != PT_LOAD ||
		    anchor.file_offset + MAX_PAGE_BYTES <= held->p_offset ||
		    anchor.file_offset >= held->p_offset + held->p_filesz)
			continue;
		for (const GElf_Phdr *at = segments; at < segments + count; at++) {
			if (is_code(at))
				compare_segment(file, at, bias, memory_fd, mapping, out);
		}
	}
}
