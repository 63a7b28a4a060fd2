// Copies parts of one profile into another. Each part is copied once, when it is first asked for.
#pragma once

#include "profile/profile.h"

// What a profile that has several sources holds already, so that equal parts of them become one.
struct known_parts {
	struct pool mappings;
	struct pool locations;
	// Named locations lose their addresses and lines, and samples their pids and tids. Far more
	// stacks are then equal.
	bool keeps_only_functions;
};

// All zeros but for the first three is a start. `from` must not grow meanwhile.
struct copier {
	const struct profile *from;
	struct profile *to;
	struct known_parts *known; // may be null

	// Each turns an index of `from` into one of `to` plus 1, or holds 0 until that is needed.
	uint32_t *strings;
	uint32_t *mappings;
	uint32_t *locations;
	uint32_t *label_sets;
};

void copier_free(struct copier *copier);

// Each takes an index of `from`, and gives one of `to`.
uint32_t copy_string(struct copier *copier, uint32_t string);
uint32_t copy_mapping(struct copier *copier, uint32_t index);
uint32_t copy_location(struct copier *copier, uint32_t location);
uint32_t copy_stack(struct copier *copier, uint32_t stack);
uint32_t copy_labels(struct copier *copier, uint32_t labels);

struct profile_label copy_label(struct copier *copier, struct profile_label label);
struct profile_value_type copy_value_type(struct copier *copier, struct profile_value_type type);
// The sample types, the period, the times and the comments, into a profile that has none.
void copy_header(struct copier *copier);
