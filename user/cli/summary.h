// What the user is told at the end of a capture, on standard error.
#pragma once

#include "capture/self_check.h"

// `files` names what was written; null if that failed.
void summary_print(const struct capture_result *result, const struct self_check *check,
		   const struct capture_costs *costs, const char *files);
