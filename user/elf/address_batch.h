// The addresses that one look-up asks about. Readers go through a file's tables once and ask which
// addresses each entry covers, so they sort and store nothing of the file's.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct address_batch {
	const uint64_t *elf_addrs; // ascending, all different
	size_t count;
};

// Sorts `addrs` and drops those that repeat, in place.
struct address_batch batch_arrange(uint64_t *addrs, size_t count);

// The position of the first address that is not below `elf_addr`, or `count`.
static inline size_t batch_seek(struct address_batch batch, uint64_t elf_addr)
{
	size_t first = 0;
	size_t left = batch.count;

	// Without a branch on the comparison, which no processor could predict.
	for (; left > 1; left -= left / 2)
		first += batch.elf_addrs[first + left / 2 - 1] < elf_addr ? left / 2 : 0;
	return first + (left && batch.elf_addrs[first] < elf_addr);
}

// `i` is declared as the position of each address in [start, end).
#define BATCH_FOREACH(i, batch, start, end)                                                        \
	for (size_t i = batch_seek(batch, start);                                                  \
	     i < (batch).count && (batch).elf_addrs[i] < (end); i++)
