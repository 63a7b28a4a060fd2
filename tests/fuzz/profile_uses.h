// All that the commands do with a profile which a reader has accepted.
#pragma once

#include "base/numbers.h"
#include "format/format.h"
#include "format/pprof.h"
#include "profile/checkouts.h"
#include "profile/merge.h"
#include "profile/prune.h"
#include "profile/sample_types.h"
#include "tests/fuzz/fuzz.h"

static inline void require_round_trip(const struct profile *profile)
{
	AUTO_DESTROY(profile) struct profile *copy = NULL;
	AUTO_BUFFER struct buffer bytes = { 0 };

	REQUIRE(!pprof_write(profile, &bytes, NULL));
	REQUIRE(!pprof_read(bytes.items, bytes.count, &copy, NULL));
	for (size_t i = 0; i < profile->sample_types.count; i++)
		REQUIRE(profile_total(copy, i) == profile_total(profile, i));
}

// One input gets one of the many ways to show it, by the bits of `choice`.
static inline void show(struct presentation *shown, uint64_t choice)
{
	static const char *const formats[] = { "folded", "html", "svg",	     "txt",	   "txt",
					       "txt",	 "json", "markdown", "perf-script" };
	static const char *const keys[] = { NULL, "line", "module", "comm" };
	AUTO_BUFFER struct buffer out = { 0 };
	struct error err = { 0 };

	shown->by = keys[choice % ARRAY_LEN(keys)];
	shown->as_tree = !shown->by && (choice & 4);
	shown->inverted = choice & 8;
	shown->by_total = choice & 16;
	shown->is_raw = choice & 32;
	shown->is_absolute = choice & 64;
	shown->columns = (choice >> 8) % 128;
	shown->rows = choice & 128 ? 2 : ALL_ROWS;
	const struct profile *profile = shown->sides[SIDE_AFTER].profile;
	size_t count = ARRAY_LEN(formats);

	// The last format has lines for each tick of a timer, and a few digits can claim millions.
	for (size_t i = 0; i < profile->sample_types.count; i++)
		count = sample_type_ticks(profile, i) > 1000 ? ARRAY_LEN(formats) - 1 : count;
	if (format_by_name(formats[(choice >> 16) % count])->write(shown, &out, &err))
		REQUIRE(err.message[0]);
	else
		REQUIRE(!out.count || !memchr(out.items, '\x1b', out.count));
}

static inline void use_profile(struct profile *profile, uint64_t choice)
{
	AUTO(merger_free) struct merger merger = { 0 };
	struct presentation shown = { .sides[SIDE_AFTER].profile = profile };

	// Compressing takes far longer than all the rest.
	if ((choice >> 32) % 8 == 0)
		require_round_trip(profile);
	for (int i = 0; i < 2; i++)
		REQUIRE(!merger_add(&merger, profile, NULL));
	profile_prune(merger.sum);
	checkouts_match(merger.sum, profile);
	shown.sides[SIDE_BEFORE].profile = choice >> 63 ? merger.sum : NULL;
	show(&shown, choice);
}
