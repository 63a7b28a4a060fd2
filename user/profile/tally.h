// The self and total value of each function, line, file, module or label value of a view.
#pragma once

#include "profile/view.h"

enum tally_by {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
	BY_MODULE,
	BY_LABEL,
};

struct tally_row {
	const char *name;	   // lives as long as the tally
	uint32_t example;	   // a frame that counted; by label, a label set
	int64_t self[SIDE_COUNT];  // by label, the same as `total`
	int64_t total[SIDE_COUNT]; // a stack counts once, however often the row is in it
};

// All zeros is an empty one.
struct tally {
	struct pool names;
	VEC(struct tally_row) rows;
};

// What --by means. Any word but `function`, `line`, `file` and `module` is a label's key.
enum tally_by tally_by_word(const char *word);
// `label` is the key, for BY_LABEL. The rows are in no order.
void tally_make(struct tally *tally, const struct view *view, enum tally_by by, const char *label);
// The functions that call the one of that name directly, or that it calls. A row's `total` is the
// value of the stacks that have such a call.
void tally_neighbours(struct tally *tally, const struct view *view, const char *name, bool callers);
// The largest first, by the first side.
void tally_sort(struct tally *tally, bool by_total);
void tally_free(struct tally *tally);
