// Metrics in Prometheus's text format. Each name gets the prefix "sonde_". A name that ends in
// "_total" is a counter. Names, help and labels are the program's own words, and are not escaped.
#pragma once

#include "base/buffer.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metric(struct buffer *out, const char *name, const char *help, uint64_t value);
void metric_seconds(struct buffer *out, const char *name, const char *help, uint64_t ns);
// One value for each of `results`, under the label "result".
void metric_results(struct buffer *out, const char *name, const char *help,
		    const char *const *results, const _Atomic uint64_t *values, size_t count);

// For any other label, write the heading and then each value.
void metric_heading(struct buffer *out, const char *name, const char *help);
void metric_labelled(struct buffer *out, const char *name, const char *key, const char *text,
		     uint64_t value);
