// The state of the kernel's walk of one user stack.
#pragma once

#include "include/native_walk.h"
#include "include/probed_returns.h"
#include "include/rules.h"

// What a program can do with a user stack. A kernel refuses one that so much as names what it
// lacks.
enum walker_kind {
	COPIES,
	WALKS,		 // by unwind rules
	WALKS_AND_STEPS, // and through language runtimes' own code
};

// The program that is running.
struct program {
	enum walker_kind kind;
	void *ctx;
	void *successor; // see DEFINE_SUCCESSOR
};

struct walk {
	struct native_walk native;
	// The process's table.
	__u32 first_mapping;
	__u32 mapping_count;
	bool table_is_partial;
	bool yields_ruleless;	      // frames without a sure rule are not for this walker
	struct table_mapping mapping; // the last one used
	// The code that the process's language runtime steps through, if any.
	__u64 stepped_start;
	__u64 stepped_bytes;
	__u32 stepper; // enum runtime_index, or RUNTIME_COUNT while it is not at hand
	bool has_stepped;
	struct probed_returns probed;
	__u32 sent_pages; // of the copy, if the walk is unfinished
};
