#include "source/source.h"

#include "base/numbers.h"

extern const struct source_ops cpu_source, off_cpu_source;

const struct source_ops *source_find(const char *name)
{
	static const struct source_ops *const sources[] = { &cpu_source, &off_cpu_source };

	for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
		if (!strcmp(sources[i]->name, name))
			return sources[i];
	}
	return NULL;
}
