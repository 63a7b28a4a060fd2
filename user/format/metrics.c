#include "format/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/print.h"

void metric_heading(struct buffer *out, const char *name, const char *help)
{
	print_format(out, "# HELP sonde_%s %s\n# TYPE sonde_%s %s\n", name, help, name,
		     text_ends_with(name, "_total") ? "counter" : "gauge");
}

void metric_labelled(struct buffer *out, const char *name, const char *key, const char *text,
		     uint64_t value)
{
	print_format(out, "sonde_%s{%s=\"%s\"} %" PRIu64 "\n", name, key, text, value);
}

void metric(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	metric_heading(out, name, help);
	print_format(out, "sonde_%s %" PRIu64 "\n", name, value);
}

void metric_seconds(struct buffer *out, const char *name, const char *help, uint64_t ns)
{
	metric_heading(out, name, help);
	print_format(out, "sonde_%s %" PRIu64 ".%09" PRIu64 "\n", name, ns / NS_PER_SEC,
		     ns % NS_PER_SEC);
}

void metric_results(struct buffer *out, const char *name, const char *help,
		    const char *const *results, const _Atomic uint64_t *values, size_t count)
{
	metric_heading(out, name, help);
	for (size_t i = 0; i < count; i++)
		metric_labelled(out, name, "result", results[i], values[i]);
}
