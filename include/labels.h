// The labels that a program gives its own work: Go's pprof labels, and OpenTelemetry's trace.
#pragma once

#include "include/sample.h"

#define MAX_PROGRAM_LABELS 12
#define LABEL_KEY_BYTES 47
#define LABEL_VALUE_BYTES 79

// In place of a key's length.
#define SLOT_OF_TRACE 0xff // its value is the 16 bytes of a trace's id, then the 8 of a span's
#define SLOT_OF_MORE 0xfe  // there were more labels than fit

// As large as a chunk, in which the maps keep it. A length above the room says that the text was
// cut.
struct label_slot {
	__u8 key_length;
	char key[LABEL_KEY_BYTES];
	__u8 value_length;
	char value[LABEL_VALUE_BYTES];
};

_Static_assert(sizeof(struct label_slot) == CHUNK_FRAMES * sizeof(__u64), "a slot is a chunk");

#define MAX_LABEL_SLOTS (MAX_PROGRAM_LABELS + 2)

// Only the slots in use are sent.
struct labels_record {
	struct record_header header;
	__u64 count;
	struct label_slot slots[MAX_LABEL_SLOTS];
};

enum go_labels {
	GO_HAS_NO_LABELS,
	GO_LABELS_IN_MAP, // up to Go 1.23
	GO_LABELS_IN_LIST,
};

// The value of the map of processes that have labels. Its key is a family.
struct label_places {
	__u32 go_labels;     // enum go_labels
	__u32 curg_offset;   // in Go's record of a thread: the goroutine that it runs
	__u32 labels_offset; // in a goroutine

	// The thread-local pointer to the trace's record is at `trace_offset` from the thread
	// pointer. If `block_entry` is not 0 it is that far into a block, which is listed there in
	// the thread's vector.
	__u32 has_trace;
	__s64 trace_offset;
	__u32 block_entry;
	__s32 vector_offset;
};

#define MAX_LABELLED_FAMILIES 1024
