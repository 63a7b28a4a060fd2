// Metrics in Prometheus's text format. Each name gets "sonde_" before it, and one that ends in
// "_total" is a counter. Names, help and labels are the program's own words, and are not escaped.
#pragma once

#include "base/buffer.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

void expose(struct buffer *out, const char *name, const char *help, uint64_t value);
void expose_seconds(struct buffer *out, const char *name, const char *help, uint64_t ns);
// With the label "result".
void expose_results(struct buffer *out, const char *name, const char *help,
		    const char *const *results, const _Atomic uint64_t *values, size_t count);

// For any other label: the heading, and then each of its values.
void expose_heading(struct buffer *out, const char *name, const char *help);
void expose_labelled(struct buffer *out, const char *name, const char *key, const char *text,
		     uint64_t value);
