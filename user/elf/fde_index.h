// Where functions begin and end according to a file's unwind tables.
#pragma once

#include "base/buffer.h"
#include "elf/elf_file.h"

enum fde_table {
	FDE_EH_FRAME,
	FDE_DEBUG_FRAME
};

struct fde_index;

// `file` must outlive the index. A missing or damaged table gives an empty index.
struct fde_index *fde_index_create(const struct elf_file *file, enum fde_table table);
void fde_index_destroy(struct fde_index *index);
DEFINE_AUTO(fde_index);

// True if an entry covers `elf_addr`; [*start, *end) is then its range. Otherwise that is the gap
// around the address, from the end of the entry before (or 0) to the next (or UINT64_MAX).
bool fde_index_find(const struct fde_index *index, uint64_t elf_addr, uint64_t *start,
		    uint64_t *end);

// The call-frame instructions of one entry.
struct fde_program {
	struct cursor initial; // those that it shares with others
	struct cursor own;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	bool is_signal_frame;
};

// For the entry whose range fde_index_find() gave. False unless the linker's search table has it.
bool fde_index_program(const struct fde_index *index, uint64_t start, uint64_t end,
		       struct fde_program *out);
