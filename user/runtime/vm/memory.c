#include "runtime/vm/memory.h"

#include <unistd.h>

#include "base/hash.h"

void vm_memory_refresh(struct vm_memory *memory)
{
	memset(memory->kept_ends, 0, sizeof(memory->kept_ends));
}

static size_t fetch(const struct vm_memory *memory, void *to, size_t size, __u64 address)
{
	ssize_t got = pread(memory->fd, to, size, (off_t)address);

	return got < 0 ? 0 : (size_t)got;
}

size_t vm_memory_read_some(struct vm_memory *memory, void *to, size_t size, __u64 address)
{
	__u64 within = address % VM_BLOCK_BYTES;
	__u64 end = address - within + VM_BLOCK_BYTES;
	size_t slot = hash_u64(end) % VM_KEPT_BLOCKS;

	if (within + size > VM_BLOCK_BYTES || !end)
		return fetch(memory, to, size, address);
	if (memory->kept_ends[slot] != end) {
		memory->kept_ends[slot] = 0;
		if (fetch(memory, memory->blocks[slot], VM_BLOCK_BYTES, address - within) <
		    VM_BLOCK_BYTES)
			return 0;
		memory->kept_ends[slot] = end;
	}
	memcpy(to, memory->blocks[slot] + within, size);
	return size;
}

bool vm_memory_read(struct vm_memory *memory, void *to, size_t size, __u64 address)
{
	return vm_memory_read_some(memory, to, size, address) == size;
}

__u64 vm_memory_word(struct vm_memory *memory, __u64 address)
{
	__u64 word;

	return vm_memory_read(memory, &word, sizeof(word), address) ? word : 0;
}

char *vm_memory_string(struct vm_memory *memory, char *to, size_t size, __u64 address)
{
	to[vm_memory_read_some(memory, to, size - 1, address)] = '\0';
	return to;
}

bool vm_memory_copy(struct vm_memory *memory, struct buffer *to, __u64 start, __u64 end,
		    size_t limit)
{
	to->count = 0;
	return end - start <= limit &&
	       vm_memory_read(memory, VEC_GROW(to, end - start), end - start, start);
}
