// The jitdump format, as tools/perf/Documentation/jitdump-specification.txt in Linux describes it.
// A worker turns a piece of such a file into a digest: a struct dump_progress, then changes.
#pragma once

#include "base/buffer.h"

#define JITDUMP_ROLE "perf_map"
#define JITDUMP_PIECE_BYTES (256 * KIB)

struct dump_progress {
	uint64_t bytes; // to the next record, which may lie beyond the piece
	uint32_t is_invalid;
	uint32_t has_own_clock; // these two are known only from the file's first piece
};

enum change_kind {
	CHANGE_LOAD,  // followed by the name as written, and by the readable one or ""
	CHANGE_MOVE,  // from `old_addr`
	CHANGE_LINES, // for the next load at `addr`; followed by `size` lines
};

struct code_change {
	uint64_t kind;
	uint64_t time_ns;
	uint64_t addr;
	uint64_t size;
	uint64_t old_addr;
};

// In a digest it is followed by its file's name, or by "" for that of the line before.
struct dump_line {
	uint32_t offset; // from the start of the code
	uint32_t line;
};

// `piece` begins with the file's header if `is_first`, and otherwise with a record.
void jitdump_digest(struct cursor piece, bool is_first, struct buffer *digest);

// A request is a byte that says whether the piece is the first, and the piece.
void jitdump_worker_main(int argc, char **argv);
