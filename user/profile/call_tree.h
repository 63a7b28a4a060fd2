// The stacks of a view, merged by function name from their roots or from their leaves.
#pragma once

#include "profile/view.h"

struct call_node {
	uint32_t frame; // that of its heaviest stack; the root has none
	uint32_t depth;
	int64_t self[SIDE_COUNT]; // of the stacks that end here
	int64_t total[SIDE_COUNT];
	// Its place in a flame graph, as fractions of the root. In a comparison both sides count.
	double left;
	double width;
	bool has_sibling;
	bool is_last; // of its parent's children
};

// The root comes first. After each node come its children, the widest first.
struct call_tree {
	struct call_node *items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// Leaves out the nodes that are narrower than `min_width`, without ever making them.
void call_tree_make(struct call_tree *tree, const struct view *view, bool inverted,
		    double min_width);
