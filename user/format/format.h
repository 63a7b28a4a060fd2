// The formats in which a profile can be written.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "format/presentation.h"

struct format {
	const char *name;	   // as -f takes it
	const char *extensions[3]; // up to the first null
	bool is_binary;
	bool can_compare;
	bool shows_only_functions; // unless it is asked for lines or times
	// Appends to `out`.
	int (*write)(const struct presentation *shown, struct buffer *out, struct error *err);
};

// For a stream, which has no extension.
const struct format *format_default(void);
// Both return NULL if there is none.
const struct format *format_by_name(const char *name);
const struct format *format_by_extension(const char *path);
// "pprof (.pb.gz, .pprof), folded (.folded)". The caller frees it.
char *format_list(void);
