// A flame graph as a still picture, with no script.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

int svg_write(const struct presentation *shown, struct buffer *out, struct error *err);
