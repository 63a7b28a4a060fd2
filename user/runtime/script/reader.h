// Reads the script frames of a thread that is not running, from outside its process.
#pragma once

#include "runtime/script/kind.h"

struct script_reader {
	const struct script_kind *kind;
	const struct script_process *process;
	struct script_codes *codes; // to which the frames' code is added
	bool (*read)(void *context, uint64_t process_addr, void *to, size_t size);
	void *context;
	uint64_t exec_id;
	uint64_t thread_pointer;
	bool is_main_thread;
	const struct runtime_host *host; // which limits the memory for code
};

// Returns how many frames it found.
size_t script_read_thread(const struct script_reader *reader, __u64 frames[MAX_INTERPRETED_FRAMES]);
