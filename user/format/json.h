// The table, the tree or a comparison as one JSON object, for scripts.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

int json_write(const struct presentation *shown, struct buffer *out, struct error *err);
