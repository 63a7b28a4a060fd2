// A profile as plain text: a table, a call tree, annotated source, or a table of changes.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

int text_write(const struct presentation *shown, struct buffer *out, struct error *err);
