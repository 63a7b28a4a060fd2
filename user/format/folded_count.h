// The number at the end of a line of folded stacks.
#pragma once

#include "profile/fractions.h"

enum count_form {
	COUNT_DIGITS,	// `12`, which reads the same with or without thousands separators
	COUNT_GROUPED,	// `1.250`, whose point could separate thousands
	COUNT_UNGROUPED // `1250` or `1.25`, which a writer of such separators would not write
};

struct folded_count {
	struct decimal number; // whose exponent is negative only if it has a fraction
	enum count_form form;
	bool rounded; // it had too many digits
};

// Reads `12`, `12.5`, `12.`, `.5` and `1.25e+01`. False for anything else.
bool folded_count_parse(const char *start, const char *end, struct folded_count *out);
