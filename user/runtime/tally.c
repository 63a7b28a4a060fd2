#include "runtime/tally.h"

#include <string.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

void runtime_tally_add(struct runtime_tally *tally, const struct sample *sample,
		       const bool lacks[MISSING_COUNT])
{
	tally->samples += sample->count;
	for (enum missing missing = 0; missing < MISSING_COUNT; missing++)
		tally->missing[missing] += lacks[missing] ? sample->count : 0;
}

void runtime_tally_add_version(struct runtime_tally *tally, const char *version)
{
	AUTO_FREE char *shown = text_printable(version);
	AUTO_FREE char *listed = mem_printf(", %s, ", tally->versions);
	AUTO_FREE char *wanted = mem_printf(", %s, ", shown);
	size_t used = strlen(tally->versions);

	if (!strstr(listed, wanted) && used + strlen(wanted) < sizeof(tally->versions))
		snprintf(tally->versions + used, sizeof(tally->versions) - used, "%s%s",
			 used ? ", " : "", shown);
}

const char *missing_name(enum missing missing)
{
	static const char *const names[MISSING_COUNT] = {
		[MISSING_FRAMES] = "no_script_frames",
		[MISSING_NAMES] = "unnamed",
		[MISSING_INLINING] = "inlining_unknown",
		[MISSING_OLDER_FRAMES] = "unmounted_frames",
	};

	return names[missing];
}
