// What a capture says of its own worth: its total against the kernel's account, and its size.
#pragma once

#include "capture/capture.h"

// Below this, a function with a fifth of the time is known only to within a third of that.
#define FEW_SAMPLES 100

struct self_check {
	struct remarks
		remarks; // the notes have "CPU time: ...", if the kernel's account could be had
};

struct self_check self_check_make(const struct capture_result *result,
				  const struct capture_costs *costs);
void self_check_free(struct self_check *check);

// Puts the figures and the warnings into the profile's comments.
void self_check_comment(const struct self_check *check, struct capture_result *result);
