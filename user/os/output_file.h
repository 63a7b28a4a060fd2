// A file that is written whole or not at all. A device, a pipe or "-" (standard output) is written
// in place. Under sudo the file belongs to the user who ran sudo.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/scope.h"

struct output_file;

// Fails now if the file could not be written later. Leaves an existing file as it is.
int output_file_create(const char *path, struct output_file **out, struct error *err);
// Once per file.
int output_file_write(struct output_file *file, const void *bytes, size_t size, struct error *err);
// Leaves nothing behind if the file was not written.
void output_file_destroy(struct output_file *file);
DEFINE_AUTO(output_file);

// Whether the bytes go to a device, a pipe or an open descriptor, rather than to a file by name.
bool output_file_is_stream(const struct output_file *file);
bool output_file_is_terminal(const struct output_file *file);
bool output_file_is_stdout(const struct output_file *file);
// Whether both lead to one file, however their paths are spelled.
bool output_file_same(const struct output_file *a, const struct output_file *b);
