// The name of a window's file: sonde-20260131T093000.250Z-10000ms-42.pb.gz. Every later release
// must read it, so it never changes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STORED_SUFFIX ".pb.gz"
#define SPOOLED_SUFFIX ".pending"

struct window_name {
	int64_t start_ms; // since 1970
	int64_t duration_ms;
	uint64_t sequence; // the order of writing, which a step of the clock cannot upset
};

struct window_name_text {
	char text[96];
};

// Negative if `a` was written first.
int window_name_compare(const struct window_name *a, const struct window_name *b);
struct window_name_text window_name_format(const struct window_name *name, const char *suffix);
// True only for exactly what window_name_format() writes.
bool window_name_parse(const char *text, const char *suffix, struct window_name *out);
