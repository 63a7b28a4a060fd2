#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "os/file_pages.h"

struct elf_file {
	int fd;
	void *memory;
	const void *mapping;
	// For one that lies inside another file, which libelf cannot map by itself.
	uint64_t start;
	void *pages;
	size_t pages_size;
	Elf *elf;
	GElf_Ehdr header;
	VEC(GElf_Phdr) segments;
	char build_id[BUILD_ID_TEXT_SIZE];
};

static void read_segments(struct elf_file *file)
{
	GElf_Phdr segment;
	size_t count;

	if (elf_getphdrnum(file->elf, &count))
		return;
	for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++)
		VEC_PUSH(&file->segments, segment);
}

// An object file has no segments and no addresses. A runtime that compiles ahead of time may still
// run one, by mapping it whole. Its symbols count from the start of its one section of code. Its
// unwind tables are left where they match nothing, since wasmtime's say nothing of epilogues.
static void add_segment_for_code(struct elf_file *file)
{
	GElf_Shdr header;
	GElf_Shdr text = { 0 };

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &header);) {
		if ((header.sh_flags & SHF_EXECINSTR) && text.sh_size)
			return;
		if (header.sh_flags & SHF_EXECINSTR)
			text = header;
	}
	if (!text.sh_size || text.sh_offset % (4 * KIB))
		return;
	VEC_PUSH(&file->segments, { .p_type = PT_LOAD,
				    .p_flags = PF_R | PF_X,
				    .p_offset = text.sh_offset,
				    .p_filesz = text.sh_size,
				    .p_memsz = text.sh_size });
}

static void read_build_id(struct elf_file *file)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	if (size > 0)
		build_id_format(id, (size_t)size, file->build_id);
}

static int parse(struct elf_file *file, struct error *err)
{
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header))
		return error_say(err, -ENOEXEC, "not an ELF file");
	if (file->header.e_ident[EI_DATA] != HOST_BYTE_ORDER)
		return error_say(err, -ENOEXEC, "its byte order is not this machine's");
	read_segments(file);
	if (file->header.e_type == ET_REL && !file->segments.count)
		add_segment_for_code(file);
	read_build_id(file);
	return 0;
}

static Elf *map_member(struct elf_file *file)
{
	uint64_t skipped = file->start % (uint64_t)getpagesize();
	struct stat status;

	if (fstat(file->fd, &status) || (uint64_t)status.st_size <= file->start)
		return NULL;
	file->pages_size = (uint64_t)status.st_size - file->start + skipped;
	void *pages = mmap(NULL, file->pages_size, PROT_READ, MAP_PRIVATE, file->fd,
			   (off_t)(file->start - skipped));

	if (pages == MAP_FAILED)
		return NULL;
	file->pages = pages;
	return elf_memory((char *)pages + skipped, file->pages_size - skipped);
}

int elf_file_create(int fd, struct elf_file **out, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NEW(struct elf_file);

	file->fd = fd;
	off_t start = lseek(fd, 0, SEEK_CUR);

	file->start = (uint64_t)MAX(start, 0);
	elf_version(EV_CURRENT);
	file->elf = file->start ? map_member(file) : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	// Or else libelf would read a file that it could not map into the heap.
	if (file->elf && !file->start)
		elf_cntl(file->elf, ELF_C_FDDONE);
	int ret = parse(file, err);

	if (ret)
		return ret;
	size_t size;

	file->mapping = elf_file_bytes(file, &size);
	if (!file->mapping)
		return error_say(err, -ENODEV, "the file cannot be mapped");
	file_pages_track(file->mapping, size);
	*out = TAKE(file);
	return 0;
}

int elf_file_create_in_memory(void *bytes, size_t size, struct elf_file **out, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NEW(struct elf_file);

	file->fd = -1;
	file->memory = bytes;
	elf_version(EV_CURRENT);
	file->elf = elf_memory(bytes, size);
	int ret = parse(file, err);

	if (!ret)
		*out = TAKE(file);
	return ret;
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	file_pages_untrack(file->mapping);
	elf_end(file->elf);
	if (file->pages)
		munmap(file->pages, file->pages_size);
	close_fd(&file->fd);
	VEC_FREE(&file->segments);
	free(file->memory);
	free(file);
}

const uint8_t *elf_file_bytes(const struct elf_file *file, size_t *size)
{
	*size = 0;
	return (const uint8_t *)elf_rawfile(file->elf, size);
}

bool elf_file_identity(const struct elf_file *file, struct file_identity *out)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return false;
	*out = (struct file_identity){ status.st_dev, status.st_ino,
				       (uint64_t)status.st_size - file->start,
				       timespec_ns(status.st_mtim), timespec_ns(status.st_ctim) };
	return true;
}

Elf *elf_file_handle(const struct elf_file *file)
{
	return file->elf;
}

const GElf_Ehdr *elf_file_header(const struct elf_file *file)
{
	return &file->header;
}

bool elf_file_is_32_bit(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32;
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name, bool needs_contents,
			     GElf_Shdr *header)
{
	GElf_Shdr found;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &found) || !found.sh_size ||
		    (needs_contents && found.sh_type == SHT_NOBITS))
			continue;
		const char *its_name = elf_strptr(file->elf, names, found.sh_name);

		if (its_name && !strcmp(its_name, name)) {
			if (header)
				*header = found;
			return section;
		}
	}
	return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	return find_section(file, name, true, header);
}

bool elf_file_section_header(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	return find_section(file, name, false, header) != NULL;
}

void elf_file_code_extent(const struct elf_file *file, uint64_t *start, uint64_t *end)
{
	*start = UINT64_MAX;
	*end = 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR)) {
			*start = MIN(*start, header.sh_addr);
			*end = MAX(*end, header.sh_addr + header.sh_size);
		}
	}
	if (*start >= *end) {
		*start = 1;
		*end = UINT64_MAX;
	}
}

static const GElf_Phdr *segment_at_offset(const struct elf_file *file, uint64_t file_offset)
{
	const GElf_Phdr *found = NULL;

	// Segments can overlap in the file. Code is what gets sampled, so that one wins.
	VEC_FOREACH(segment, &file->segments) {
		if (segment->p_type == PT_LOAD &&
		    file_offset - segment->p_offset < segment->p_filesz &&
		    (!found || (segment->p_flags & PF_X)))
			found = segment;
	}
	return found;
}

bool elf_file_offset_to_addr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_addr)
{
	const GElf_Phdr *segment = segment_at_offset(file, file_offset);

	if (segment)
		*elf_addr = file_offset - segment->p_offset + segment->p_vaddr;
	return segment != NULL;
}

const GElf_Phdr *elf_file_segments(const struct elf_file *file, size_t *count)
{
	*count = file->segments.count;
	return file->segments.items;
}

const uint8_t *elf_file_bytes_at(const struct elf_file *file, uint64_t elf_addr, size_t *size)
{
	size_t file_size;
	const uint8_t *bytes = elf_file_bytes(file, &file_size);

	VEC_FOREACH(segment, &file->segments) {
		uint64_t inside = elf_addr - segment->p_vaddr;
		uint64_t file_offset = segment->p_offset + inside;

		if (bytes && segment->p_type == PT_LOAD && inside < segment->p_filesz &&
		    file_offset < file_size) {
			*size = MIN(segment->p_filesz - inside, file_size - file_offset);
			return bytes + file_offset;
		}
	}
	*size = 0;
	return NULL;
}

struct cursor elf_file_cursor_at(const struct elf_file *file, uint64_t elf_addr)
{
	size_t size;
	const uint8_t *bytes = elf_file_bytes_at(file, elf_addr, &size);

	return cursor_over(bytes, size);
}

uint64_t elf_file_dynamic_value(const struct elf_file *file, int64_t tag)
{
	bool is_32_bit = elf_file_is_32_bit(file);

	VEC_FOREACH(segment, &file->segments) {
		if (segment->p_type != PT_DYNAMIC)
			continue;
		size_t size;
		const uint8_t *bytes = elf_file_bytes_at(file, segment->p_vaddr, &size);
		struct cursor entries = cursor_over(bytes, MIN(size, segment->p_filesz));

		for (int64_t found = -1; found != DT_NULL;) {
			found = is_32_bit ? CURSOR_READ(&entries, int32_t)
					  : CURSOR_READ(&entries, int64_t);
			uint64_t value = is_32_bit ? CURSOR_READ(&entries, uint32_t)
						   : CURSOR_READ(&entries, uint64_t);

			if (found == tag)
				return value;
		}
	}
	return 0;
}
