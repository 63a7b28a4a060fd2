// A new profile made of some samples of another, with only the frames and strings that they use.
#pragma once

#include "profile/label_pairs.h"
#include "profile/profile.h"

// All zeros copies the samples as they are.
struct excerpt_style {
	// A deeper stack keeps its leaf end, and gets the root FRAME_TRUNCATED.
	size_t max_depth;
	const char *reason;   // the value of LABEL_TRUNCATED on such a stack
	bool is_lost;	      // each sample becomes FRAME_LOST, and loses its labels
	bool process_as_root; // each sample gets its process's name as the root, and loses its
			      // labels
	bool has_no_stack;		 // each sample keeps only its labels
	const struct label_pairs *added; // in place of a sample's own with those keys; may be null
};

// `samples` holds `count` indexes. If it is null, all samples are taken. The timeline goes along.
struct profile *excerpt_make(const struct profile *from, const uint32_t *samples, size_t count,
			     const struct excerpt_style *style);
