// The frames, stacks and times of a view, as the page's data.js reads them.
#pragma once

#include "base/buffer.h"
#include "format/presentation.h"

// Whether the page gets the times of the samples.
bool html_has_times(const struct presentation *shown);
// Adds the names that tell namesakes apart to the view's texts.
void html_put_numbers(const struct presentation *shown, struct view *view, struct buffer *out);
