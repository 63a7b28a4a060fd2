// The contents of one section, decompressed if need be.
#pragma once

#include "base/buffer.h"
#include "elf/elf_file.h"

// All zeros is an empty one.
struct section {
	const uint8_t *bytes;
	size_t size;
	uint64_t elf_addr;
	bool owned; // else the bytes last as long as the file
};

// Also finds `.debug_x` under its old compressed name, `.zdebug_x`. Fails with -ENOENT if there is
// no such section, -ENOTSUP for an unknown compression, -EFBIG or -EBADMSG.
int section_load(const struct elf_file *file, const char *name, struct section *out,
		 struct error *err);
void section_release(struct section *section);
// Fills an empty `out` from a section that holds an xz stream. Fails as section_load() does.
int section_unpack_xz(const struct elf_file *file, const char *name, size_t max_size,
		      struct buffer *out, struct error *err);

// Whether section_load() would find it.
bool section_exists(const struct elf_file *file, const char *name);

// The string at `offset`, or NULL unless it ends inside the section.
const char *section_string(const struct section *section, uint64_t offset);
