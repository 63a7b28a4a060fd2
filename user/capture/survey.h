// What sonde can make of the files that one running process has mapped.
#pragma once

#include "worker/worker.h"

// Borrows its strings for the length of one callback.
struct surveyed_module {
	const char *path;
	const char *unwinding; // where its rules come from, or why there are none
	const char *symbols;   // likewise
	const char *remedy;    // for missing symbols, or ""
	const char *runtime;   // what a language runtime makes of it, or NULL
};

struct survey_options {
	uint32_t pid;
	const char *const *debug_dirs;
	size_t debug_dir_count;
	void (*take)(const struct surveyed_module *module);
};

int survey_process(const struct survey_options *options, struct error *err);
