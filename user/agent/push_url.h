// The URL that --push takes.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Adds the path of Pyroscope's API, unless it is there. Refuses, and does not quote, a URL that
// could hold a credential. The caller frees it.
int push_url_parse(const char *text, char **out, struct error *err);
// Whether others could read what is sent there.
bool push_url_is_exposed(const char *url);
