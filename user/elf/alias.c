#include "elf/alias.h"

#include <string.h>

#include "base/numbers.h"

static size_t underscores(const struct alias *alias)
{
	return strspn(alias->name, "_");
}

// Without a version such as @@GLIBC_2.2.5.
static size_t length(const struct alias *alias)
{
	return strcspn(alias->name, "@");
}

bool alias_is_better(const struct alias *candidate, const struct alias *current)
{
	int order = COMPARE(candidate->is_marker, current->is_marker);

	order = order ?: COMPARE(candidate->is_local, current->is_local);
	order = order ?: COMPARE(underscores(candidate), underscores(current));
	order = order ?: COMPARE(candidate->is_weak, current->is_weak);
	order = order ?: COMPARE(length(candidate), length(current));
	return (order ?: strcmp(candidate->name, current->name)) < 0;
}
