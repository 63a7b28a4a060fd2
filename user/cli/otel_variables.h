// The OTEL_* variables, by which OpenTelemetry's own exporters are set up.
#pragma once

#include "agent/agent.h"

// What the options come to point into. All zeros is a start.
struct otel_variables {
	char *url;
	char *attributes;
	struct header_lines headers;
};

// Fills in what the options and the SONDE_* variables have left open, which for the timeout means
// 0. Without a URL from any of them, the other variables are not looked at.
int otel_variables_read(struct otel_variables *variables, struct exporter_options *exporter,
			struct error *err);
void otel_variables_free(struct otel_variables *variables);
