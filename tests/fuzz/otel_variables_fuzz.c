// The value of an OTEL_* variable. Nothing is sent.
#include "base/numbers.h"
#include "cli/otel_variables.h"
#include "tests/fuzz/fuzz.h"

static void read_as(const char *name, const char *value)
{
	AUTO(otel_variables_free) struct otel_variables variables = { 0 };
	struct exporter_options options = { &otlp_exporter, .http.option = "otlp" };
	struct error err = { 0 };

	setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1", true);
	setenv(name, value, true);
	if (otel_variables_read(&variables, &options, &err))
		REQUIRE(err.message[0]);
	VEC_FOREACH(line, &variables.headers)
		REQUIRE(!strpbrk(*line, "\r\n"));
	VEC_FREE(&options.labels);
	unsetenv(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = {
		"OTEL_EXPORTER_OTLP_HEADERS",
		"OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT",
		"OTEL_EXPORTER_OTLP_TIMEOUT",
		"OTEL_RESOURCE_ATTRIBUTES",
	};
	AUTO_FREE char *value = mem_printf("%.*s", (int)size, size ? (const char *)data : "");

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		read_as(names[i], value);
	return 0;
}
