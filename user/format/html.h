// A flame graph as one web page that needs nothing else. Its sources are in page/.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

int html_write(const struct presentation *shown, struct buffer *out, struct error *err);
