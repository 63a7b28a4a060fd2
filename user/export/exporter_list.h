// The exporters. Each has its operations in NAME_exporter, in the folder export/NAME.
#pragma once

#include "export/exporter_ops.h"

// each(NAME, OPTION, SPOOL) gives the agent --OPTION, --OPTION-headers, --OPTION-ca,
// --OPTION-timeout, --SPOOL and --max-SPOOL, and the metrics OPTION_* and SPOOL_*.
// clang-format off
#define EXPORTERS(each) \
	each(pyroscope, "push", "spool") \
	each(otlp, "otlp", "otlp-spool")
// clang-format on

#define DECLARE_EXPORTER(name, option, spool) extern const struct exporter_ops name##_exporter;
EXPORTERS(DECLARE_EXPORTER)

#define NUMBER_EXPORTER(name, option, spool) EXPORTER_##name,
enum {
	EXPORTERS(NUMBER_EXPORTER) EXPORTER_COUNT
};
