// A process's memory, as a worker reads it. None of it can be trusted.
#pragma once

#include <linux/types.h>

#include "base/buffer.h"

#define VM_BLOCK_BYTES 1024
#define VM_KEPT_BLOCKS 64

// Small reads are answered from the blocks that earlier ones have fetched. All zeros but for `fd`
// is a start.
struct vm_memory {
	int fd; // of /proc/PID/mem
	__u64 kept_ends[VM_KEPT_BLOCKS];
	uint8_t blocks[VM_KEPT_BLOCKS][VM_BLOCK_BYTES];
};

// What is read from now on is no older than this call.
void vm_memory_refresh(struct vm_memory *memory);

bool vm_memory_read(struct vm_memory *memory, void *to, size_t size, __u64 address);
// 0 if it cannot be read.
__u64 vm_memory_word(struct vm_memory *memory, __u64 address);
// Returns how many bytes from the start could be read.
size_t vm_memory_read_some(struct vm_memory *memory, void *to, size_t size, __u64 address);
// Cuts a string that is too long. Gives "" if it cannot be read. Returns `to`.
char *vm_memory_string(struct vm_memory *memory, char *to, size_t size, __u64 address);
// Replaces the buffer's contents with [start, end). False if that is unreadable or above the limit.
bool vm_memory_copy(struct vm_memory *memory, struct buffer *to, __u64 start, __u64 end,
		    size_t limit);
