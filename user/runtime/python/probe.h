// Whether a file holds CPython, and where its parts are. A worker reads the file.
#pragma once

#include <stdbool.h>

#include "runtime/python/records.h"
#include "worker/worker.h"

#define MAX_EVALUATION_RANGES 4
#define MAX_PHASE_RANGES 6

// Of offsets in the file. An empty one is unused.
struct offset_range {
	uint64_t start;
	uint64_t end;
};

enum python_build {
	PYTHON_ABSENT,
	PYTHON_READABLE,
	PYTHON_UNKNOWN, // its version, or the table of its offsets
	PYTHON_TRACES_REFERENCES,
};

struct python_facts {
	uint32_t build; // enum python_build
	uint32_t minor; // of the version 3.minor; 0 if it is before 3.8
	struct python_layout layout;
	// The function that runs bytecode, and then the parts that the compiler split off it.
	struct offset_range evaluation[MAX_EVALUATION_RANGES];
	// The functions that start the interpreter, run the program and shut down.
	struct offset_range phases[MAX_PHASE_RANGES];
	uint64_t runtime_distance; // in memory, from the evaluation function to _PyRuntime
};

struct worker *python_probe_create(void);
int python_probe_call(struct worker *worker, const struct binary *binary, struct python_facts *out,
		      struct error *err);

// What the worker does.
struct elf_file;
struct python_facts python_probe_file(const struct elf_file *file);

_Noreturn void python_probe_main(int argc, char **argv);
