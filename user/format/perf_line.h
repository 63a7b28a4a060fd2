// The kinds of line that `perf script` prints. Its options can leave out any field.
#pragma once

#include <stdint.h>

#include "format/piece.h"

#define PERF_ABSENT (-1)

// "COMM PID/TID [CPU] TIME: PERIOD EVENT: REST"
struct perf_heading {
	struct piece comm;
	int64_t pid; // each of these four may be PERF_ABSENT
	int64_t tid;
	int64_t time_ms;
	int64_t period;
	struct piece event; // without its colon
	struct piece rest;  // a tracepoint's fields, or the one frame of a sample without a stack
};

// "ADDRESS SYMBOL+0xOFFSET (MODULE)"
struct perf_frame {
	uint64_t address;
	struct piece symbol; // empty if it is not known, as the module is
	struct piece module;
	bool is_inlined;
};

// Any line can be a heading of just a name. Returns whether this one has a time, or a thread and
// an event, and so can be nothing else.
bool perf_parse_heading(struct piece line, struct perf_heading *out);
bool perf_parse_frame(struct piece line, struct perf_frame *out);
// Where the bytes of -F +insn or the registers of +iregs begin, or else the line's end.
const char *perf_find_extra_field(struct piece line);
// From a heading's `rest`.
bool perf_parse_own_frame(struct piece rest, struct perf_frame *out);
// "  FILE:LINE", which follows its frame. Gives no file if perf found none.
void perf_parse_source(struct piece line, struct piece *file, uint32_t *number, bool *is_inlined);
// Up to 18 digits, or else PERF_ABSENT.
int64_t perf_parse_number(struct piece word);
