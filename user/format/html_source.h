// The lines of source files that a page shows.
#pragma once

#include <json-c/json.h>

#include "format/presentation.h"

// For each file that is at hand, the text of the lines with samples and of those around them.
json_object *html_sources(const struct presentation *shown, const struct view *view);
