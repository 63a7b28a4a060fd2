// The input as an ELF file. It is on the heap, where a read past its end is seen.
#pragma once

#include <errno.h>

#include "elf/debug_file.h"
#include "tests/fuzz/fuzz.h"

// NULL if it is none.
static inline struct elf_file *input_binary(const uint8_t *data, size_t size)
{
	struct elf_file *file = NULL;

	elf_file_create_in_memory(mem_copy(data, size), size, &file, NULL);
	return file;
}

static inline int open_nothing(__attribute__((unused)) int debug_dir, const char *path)
{
	touch_text(path);
	return -ENOENT;
}

static const struct debug_search fruitless_search = {
	.binary_path = "/bin/input",
	.debug_dirs = (const char *const[]){ "/debug" },
	.debug_dir_count = 1,
	.open = open_nothing,
};
