// A profile's total for each second, in its file's gzip header. So the load of a day's windows can
// be drawn without inflating any.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define LOAD_SUMMARY_CELLS 128
// A file's summary is within so many of its first bytes.
#define LOAD_SUMMARY_REACH 1024

struct load_summary {
	uint32_t cell_ms; // from the timeline's start: a second, or more for a long profile
	uint32_t count;
	float weights[LOAD_SUMMARY_CELLS];
};

// Appends that of the last sample type, as a subfield of gzip's extra field.
void load_summary_write(const struct profile *profile, struct buffer *out);
// From the first bytes of a file. False if it has none.
bool load_summary_read(const void *bytes, size_t size, struct load_summary *out);
