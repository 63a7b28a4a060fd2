#include "symbolize/module_history.h"

#include "base/clock.h"
#include "base/scope.h"

// Samples of freed code can be waiting to be named for this long.
#define REMEMBER_GONE_NS (60 * NS_PER_SEC)

// "ext4 983040 1 - Live 0xffffffffc0400000"
static bool parse_line(const char *line, struct loaded_module *module)
{
	int name_length = (int)strcspn(line, " ");
	const char *address = strstr(line, " 0x");

	*module = (struct loaded_module){ 0 };
	if (!address)
		return false;
	snprintf(module->name, sizeof(module->name), "%.*s", name_length, line);
	module->size = strtoull(line + name_length, NULL, 10);
	module->start = strtoull(address, NULL, 16);
	return true;
}

static struct loaded_module *find(const struct module_history *history,
				  const struct loaded_module *wanted)
{
	VEC_FOREACH(module, &history->modules) {
		if (module->start == wanted->start && !strcmp(module->name, wanted->name))
			return module;
	}
	return NULL;
}

bool module_history_update(struct module_history *history, const char *path)
{
	struct module_history now = { .updated_ns = monotonic_ns() };
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	bool changed = false;

	while (file && getline(&line, &capacity, file) > 0) {
		struct loaded_module module;

		if (!parse_line(line, &module))
			continue;
		const struct loaded_module *before = find(history, &module);

		changed |= !before || before->gone_ns;
		VEC_PUSH(&now.modules, module);
	}
	VEC_FOREACH(module, &history->modules) {
		if (find(&now, module))
			continue;
		changed |= !module->gone_ns;
		module->gone_ns = module->gone_ns ? module->gone_ns : now.updated_ns;
		if (module->gone_ns + REMEMBER_GONE_NS > history->updated_ns)
			VEC_PUSH(&now.modules, *module);
	}
	module_history_free(history);
	*history = now;
	return changed;
}

void module_history_free(struct module_history *history)
{
	VEC_FREE(&history->modules);
}

bool module_history_was_freed(const struct module_history *history, uint64_t addr)
{
	VEC_FOREACH(module, &history->modules) {
		if (module->gone_ns && addr - module->start < module->size)
			return true;
	}
	return false;
}
