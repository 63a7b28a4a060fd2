// Makes one file's unwind rules, from the best source for each address. Only workers use it.
#pragma once

#include "base/buffer.h"
#include "elf/debug_file.h"
#include "unwind/instruction.h"

struct file_rules;

// Takes over `file`. `decoder` must outlive the rules, and may be null.
struct file_rules *file_rules_create(struct elf_file *file, struct decoder *decoder);
void file_rules_destroy(struct file_rules *rules);
const struct elf_file *file_rules_file(const struct file_rules *rules);

// Appends the page that starts at `file_offset` to `out`. `search` is used if the file's own
// tables leave code out.
void file_rules_write_page(struct file_rules *rules, uint64_t file_offset,
			   const struct debug_search *search, struct buffer *out);
// Appends, as text, where the file's rules come from.
void file_rules_describe(struct file_rules *rules, const struct debug_search *search,
			 struct buffer *out);
