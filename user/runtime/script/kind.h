// What is particular to one interpreter whose frames are read beside the native stack (see
// runtime/script/scripts.h).
#pragma once

#include "runtime/runtime.h"
#include "runtime/script/codes.h"

#define MAX_EVALUATION_RANGES 4
#define MAX_PHASE_RANGES 6

// Of offsets in the file. An empty one is unused.
struct offset_range {
	uint64_t start;
	uint64_t end;
};

// What a worker finds in a file. All zeros is a file without the interpreter.
struct script_facts {
	char version[32];
	uint32_t refusal; // 0 if its frames can be read, or else an index of the kind's `refusals`
	// The function that runs a script's instructions, and then the parts that the compiler
	// split off it.
	struct offset_range evaluation[MAX_EVALUATION_RANGES];
	// The functions that start the interpreter, run the program and shut down.
	struct offset_range phases[MAX_PHASE_RANGES];
	// The addresses from here on are the file's.
	uint64_t evaluation_addr;
	struct script_process process;
	struct generated_rule generated;
};

// Which calls of the evaluation function run no frames, if there are more of them than there are
// entry frames. The innermost has none as it begins or ends.
enum spare_calls {
	SPARE_INNERMOST,
	// Or the outermost, if they are beyond an extension that has switched to another chain of
	// frames. Such an interpreter's compiler may also have inlined the evaluation function.
	SPARE_SWITCHED,
	// Or first those that the interpreter makes within another call, for the same frames.
	SPARE_NESTED,
};

// What the code that an interpreter generates is to it.
enum generated_code {
	GENERATES_TRAMPOLINES, // they only call the evaluation function
	GENERATES_CALLEES,     // the evaluation function calls it
	GENERATES_EVALUATION,  // it takes that function's place, and does not note its position
};

struct script_walk;
struct symbol_table;

struct script_kind {
	enum runtime_index runtime;
	const char *role;     // of its worker, which is the runtime's name
	const char *title;    // as in "it is TITLE 3.1"
	const char *language; // as in "LANGUAGE frames"
	const char *module;
	const char *const *file_prefixes; // of names that suggest it, up to a null
	const char *const *refusals;	  // each follows the version in a message
	size_t refusal_count;
	enum spare_calls spare_calls;
	enum generated_code generated_code;
	bool has_rootless_fibers; // their native stacks end in a null return address

	// In a worker. Leaves the facts empty if the interpreter is not in the file.
	void (*probe)(const struct symbol_table *exports, struct script_facts *facts);
	// See DEFINE_SCRIPT_WALK.
	bool (*walk)(struct script_walk *walk);
	// The caller frees it.
	char *(*name)(const struct script_code *code);
	// 0 if it is not known. Without this function, positions are lines.
	uint32_t (*line)(const struct script_code *code, uint32_t position);
};
