// Which class each method of a JavaScript source is in. V8 keeps no link from one to the other.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

// An opening parenthesis directly in the body of a class, as that of a method's parameters is.
struct node_member {
	uint32_t position;
	uint32_t class_position; // of its name
	uint32_t class_length;
};

struct node_members {
	VEC(struct node_member) all; // in their order
};

// `text` has a byte for each UTF-16 code unit, and a zero after those. Any byte above 127 counts as
// a letter. Finds none unless all brackets and quotes match, since a slash may have been misread.
void node_members_find(struct node_members *members, const uint8_t *text, uint32_t length);
// NULL if there is none at that position.
const struct node_member *node_members_at(const struct node_members *members, uint32_t position);
