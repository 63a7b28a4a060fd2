// Reads the Python frames of a thread that is not running, from outside its process.
#pragma once

#include "proc/process_memory.h"
#include "runtime/python/code.h"

struct python_thread {
	const struct python_process *process;
	struct process_memory *memory;
	uint64_t exec_id;
	uint64_t thread_pointer;
};

// Returns how many frames it found, and adds their code to `codes`.
size_t python_read_thread(const struct python_thread *thread, struct python_codes *codes,
			  __u64 frames[MAX_INTERPRETED_FRAMES]);
