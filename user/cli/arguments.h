// The kinds of value that options take. Each parser names `option` in its error.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

#define WHITE_SPACE " \t\r\n"

struct number_list {
	uint32_t *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

int parse_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *out,
		 struct error *err);
// `30`, `30s`, `500ms`, `2m`, `1h`, `2d` or `1.5s`; more than zero.
int parse_time(const char *option, const char *text, uint64_t *ns, struct error *err);
// `4096`, `64M`, `64MB`, `64MiB` or `1g`.
int parse_size(const char *option, const char *text, uint64_t *bytes, struct error *err);
// `12,34`, or with white space between them. Appends those that `pids` does not hold yet.
int parse_pids(const char *option, const char *text, struct number_list *pids, struct error *err);
