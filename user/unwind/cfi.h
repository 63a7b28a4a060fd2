// Rules from one table of call-frame information.
#pragma once

#include "elf/fde_index.h"
#include "unwind/frame_rule.h"

struct cfi;

// NULL if the file has no such table. `file` must outlive it.
struct cfi *cfi_create(const struct elf_file *file, enum fde_table table);
void cfi_destroy(struct cfi *cfi);

// Found or not, the answer applies up to `*end`, which is above `elf_addr`.
bool cfi_find(struct cfi *cfi, uint64_t elf_addr, struct frame_rule *rule, uint64_t *end);
// The code without entries around an address, or else all addresses. `cfi` may be null.
void cfi_gap_around(const struct cfi *cfi, uint64_t elf_addr, uint64_t *start, uint64_t *end);
// How many bytes of [start, end) have an entry.
uint64_t cfi_covered_bytes(const struct cfi *cfi, uint64_t start, uint64_t end);
