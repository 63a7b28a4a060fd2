// The files that -o names: checked before the work starts, and written after it.
#pragma once

#include "base/error.h"
#include "format/presentation.h"
#include "os/output_file.h"

#define DEFAULT_PROFILE "profile.pb.gz"

struct outputs;

// `format` is the value of -f, or null to go by each path's extension. "-" is standard output.
// Changes no file. A wrong name or format fails with -EINVAL, which is bad usage.
int outputs_create(const char *const *paths, size_t count, const char *format, struct outputs **out,
		   struct error *err);
void outputs_destroy(struct outputs *outputs);
DEFINE_AUTO(outputs);

// Fails with -EINVAL if one of them is `file`, which was opened as `path` for something else.
int outputs_check_distinct(const struct outputs *outputs, const struct output_file *file,
			   const char *path, struct error *err);

// Whether one of them goes to standard output, which nothing else may then write to.
bool outputs_use_stdout(const struct outputs *outputs);

bool outputs_show_only_functions(const struct outputs *outputs);

// For what can be made again: then `| head` is no failure.
void outputs_let_reader_leave(struct outputs *outputs);

// Fails with -EINVAL if the format of one cannot hold two profiles.
int outputs_check_comparison(const struct outputs *outputs, struct error *err);

// Both try them all and print each failure. They return 0 if all were written.
int outputs_write(struct outputs *outputs, const struct profile *profile);
int outputs_present(struct outputs *outputs, const struct presentation *shown);
