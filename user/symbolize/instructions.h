// The instructions of functions in a binary that a profile names. A worker reads the file.
#pragma once

#include "base/pool.h"
#include "worker/worker.h"

#define INSTRUCTIONS_ROLE "instructions"
#define NO_TARGET UINT64_MAX

// An address that a profile has.
struct code_point {
	uint64_t file_offset;
	uint32_t is_wanted; // its function is to be decoded
	uint32_t is_leaf;   // so an instruction starts there
};

struct machine_instruction {
	uint64_t file_offset;
	uint64_t elf_addr;
	uint64_t target; // the file offset of where it leads outside its function, or NO_TARGET
	uint32_t size;
	uint32_t starts_function;
};

// All zeros is an empty one. The instructions ascend, and do not overlap.
struct instructions {
	VEC(struct machine_instruction) list;
	VEC(const char *) texts; // one for each; untrusted
	struct buffer reply;
};

// A point that is in no known function gives nothing. Fails unless a file with
// that build ID is found: at `path`, or in the worker's debug folders.
int instructions_read(struct worker *worker, const char *path, const char *build_id,
		      const struct code_point *points, size_t count, struct instructions *out,
		      struct error *err);
// Takes over the bytes of the worker's reply, which is for each instruction its struct and its
// text.
int instructions_parse(struct buffer *reply, struct instructions *out, struct error *err);
void instructions_free(struct instructions *instructions);

_Noreturn void instructions_worker_main(int argc, char **argv);
