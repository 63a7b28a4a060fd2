// What a file says of the labels of the processes that run it. Only workers make these.
#pragma once

#include <stdint.h>

#define TRACE_VARIABLE "otel_thread_ctx_v1"

// How the file reaches its thread-local variable of that name.
enum trace_access {
	TRACE_ABSENT,
	TRACE_FIXED,	 // it is `trace_offset` from the thread pointer
	TRACE_BY_OFFSET, // the loader has put that distance into the slot
	TRACE_BY_MODULE, // it has put the number of the file's block there
	TRACE_BY_DESCRIPTOR,
};

struct label_facts {
	uint32_t go_labels; // as in struct label_places
	uint32_t curg_offset;
	uint32_t labels_offset;
	uint32_t trace_access;
	int64_t trace_offset; // or else within the block
	// The slot's address in a process, less the address there of offset 0 of the file's code.
	uint64_t slot_distance;
};

struct elf_file;

struct label_facts label_facts_of(const struct elf_file *file);
