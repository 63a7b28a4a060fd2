// Rules from a file's SFrame section, in versions 1 to 3.
#pragma once

#include "elf/elf_file.h"
#include "unwind/frame_rule.h"

struct sframe;

// NULL if the file has no such section for this architecture. `file` must outlive it.
struct sframe *sframe_create(const struct elf_file *file);
// The same for a section's bytes, which are loaded at `elf_addr`.
struct sframe *sframe_parse(struct cursor section, uint64_t elf_addr);
void sframe_destroy(struct sframe *sframe);

// Found or not, the answer applies up to `*end`, which is above `elf_addr`.
bool sframe_find(const struct sframe *sframe, uint64_t elf_addr, struct frame_rule *rule,
		 uint64_t *end);
// How many bytes of [start, end) are in its functions.
uint64_t sframe_covered_bytes(const struct sframe *sframe, uint64_t start, uint64_t end);
