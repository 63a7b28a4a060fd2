// What OpenTelemetry's semantic conventions call the things that sonde has labels or fields for.
#pragma once

#include <stdbool.h>

#define OTLP_SCHEMA_URL "https://opentelemetry.io/schemas/1.43.0"

#define OTLP_SERVICE "service.name"
#define OTLP_CONTAINER "container.name"
#define OTLP_POD_CONTAINER "k8s.container.name"
#define OTLP_POD "k8s.pod.name"
#define OTLP_IMAGE "container.image.name"
#define OTLP_IMAGE_TAGS "container.image.tags"
#define OTLP_BUILD_ID "process.executable.build_id.gnu"
#define OTLP_FRAME_TYPE "profile.frame.type"
#define OTLP_COMMENTS "pprof.profile.comment"
#define OTLP_HAS_FUNCTIONS "pprof.mapping.has_functions"
#define OTLP_HAS_FILENAMES "pprof.mapping.has_filenames"
#define OTLP_HAS_LINE_NUMBERS "pprof.mapping.has_line_numbers"
#define OTLP_HAS_INLINE_FRAMES "pprof.mapping.has_inline_frames"

// The conventions have nothing for these.
#define OTLP_SERVICE_IS_DERIVED "sonde.service.is_derived" // and not from the label `service`
#define OTLP_RESOLUTION "sonde.time.resolution"		   // of the timeline, in milliseconds
#define OTLP_DURATION "sonde.time.sampled" // in nanoseconds, if the profile's range has gaps

// These two labels are a link, in hexadecimal.
#define OTLP_TRACE_LABEL "trace_id"
#define OTLP_SPAN_LABEL "span_id"
#define OTLP_TRACE_BYTES 16
#define OTLP_SPAN_BYTES 8

struct otlp_name {
	const char *label;
	const char *attribute;
	bool is_of_resource; // or else of a sample
	bool is_number;
};

// Both give NULL if the conventions have no other name for it.
const struct otlp_name *otlp_name_of_label(const char *key);
const struct otlp_name *otlp_name_of_attribute(const char *key);

// A label may have any key, and several may have one, but the keys of a sample's attributes must
// differ. So a key that is taken becomes "sonde.label.N.KEY", where N is the number of `repeats`
// before it. The caller frees the result.
char *otlp_escape_key(const char *key, unsigned repeats);
// Points into `key`.
const char *otlp_unescape_key(const char *key);
