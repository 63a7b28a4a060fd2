// What the live view shows, for the keys to change and the screen to draw.
#pragma once

#include "base/buffer.h"
#include "top/recent.h"
#include "top/sheet.h"

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_SAVE,
};

struct top {
	const char *target; // "all processes at 99 Hz"
	// Must not print or block.
	int (*save)(const struct profile *profile, const char *path, struct error *err);

	struct recent recent;
	size_t seconds; // how far back the view reaches
	struct view view;
	VEC(struct page) pages; // a tab, and those opened from it
	struct sheet sheet;	// of the last page
	enum order order;
	size_t visible_rows;

	enum prompt prompt;
	struct buffer typed; // terminated, during a prompt
	char *message;	     // until the next key
	bool shows_help;
	size_t files_to_name;
	bool has_ended; // the processes have
	bool wants_to_quit;
};

// Expects zeros, but for `target` and `save`.
void top_init(struct top *top);
void top_free(struct top *top);
// Takes the profile over.
void top_add_profile(struct top *top, struct profile *profile);
// After a change to `recent` or `seconds`.
void top_renew_view(struct top *top);
// After a change to `pages` or `order`.
void top_renew_sheet(struct top *top);
