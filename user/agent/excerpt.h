// A new profile made of some samples of another, with only what those samples use.
#pragma once

#include "agent/label_pairs.h"
#include "profile/profile.h"

// All zeros copies the samples as they are.
struct excerpt_style {
	// Deeper stacks keep their leaf end and get FRAME_TRUNCATED, with that reason.
	size_t max_depth;
	const char *reason;
	bool is_lost;	      // each sample becomes FRAME_LOST, with no labels of its own
	bool process_as_root; // in place of all labels
	const struct label_pairs *added;
};

// With null `samples`, all of them.
struct profile *excerpt_make(const struct profile *from, const uint32_t *samples, size_t count,
			     const struct excerpt_style *style);
