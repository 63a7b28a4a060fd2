// One ELF file, mapped for reading: its segments, sections and build ID. Only workers use it.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/scope.h"
#include "elf/build_id.h"
#include "os/file_identity.h"

#define HOST_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

struct elf_file;

// The ELF file begins at the position of `fd`. Takes over `fd`, on failure too.
int elf_file_create(int fd, struct elf_file **out, struct error *err);
// The same for a file in memory. Takes over `bytes`, which came from malloc().
int elf_file_create_in_memory(void *bytes, size_t size, struct elf_file **out, struct error *err);
void elf_file_destroy(struct elf_file *file);
DEFINE_AUTO(elf_file);

Elf *elf_file_handle(const struct elf_file *file);
const GElf_Ehdr *elf_file_header(const struct elf_file *file);
bool elf_file_is_32_bit(const struct elf_file *file);

// The whole file.
const uint8_t *elf_file_bytes(const struct elf_file *file, size_t *size);
// False for a file in memory.
bool elf_file_identity(const struct elf_file *file, struct file_identity *out);

// In hexadecimal; "" if the file has none.
const char *elf_file_build_id(const struct elf_file *file);

// The first section of that name that has contents, or NULL. `header` may be null.
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
// Also finds a section whose contents were left out, as a debug file's code is.
bool elf_file_section_header(const struct elf_file *file, const char *name, GElf_Shdr *header);

// From the first section of code to the end of the last, or nearly all addresses if there is none.
// A segment of code may hold tables and constants too.
void elf_file_code_extent(const struct elf_file *file, uint64_t *start, uint64_t *end);

bool elf_file_offset_to_addr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_addr);
// All program headers.
const GElf_Phdr *elf_file_segments(const struct elf_file *file, size_t *count);

// The bytes loaded at `elf_addr`, and how many follow in that segment. NULL if there are none.
const uint8_t *elf_file_bytes_at(const struct elf_file *file, uint64_t elf_addr, size_t *size);
// The same as a cursor.
struct cursor elf_file_cursor_at(const struct elf_file *file, uint64_t elf_addr);

// The value of a DT_ tag in the dynamic segment, or 0.
uint64_t elf_file_dynamic_value(const struct elf_file *file, int64_t tag);
