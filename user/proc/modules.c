#include "proc/modules.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"

#define MAX_UNUSED 8192

struct module {
	uint32_t id;
	unsigned users;
	struct file_identity contents;
	uint64_t released_ns;
	struct list_link link;
};

void modules_free(struct modules *modules)
{
	HASHMAP_FOREACH(entry, &modules->by_id)
		free(entry->value);
	hashmap_free(&modules->by_id);
	hashmap_free(&modules->by_contents);
	hashmap_free(&modules->skipped);
}

static uint64_t key_of(const struct file_identity *contents)
{
	return hash_bytes(contents, sizeof(*contents));
}

static uint32_t new_id(struct modules *modules)
{
	do
		modules->last_id = modules->last_id % modules->max_id + 1;
	while (modules_know(modules, modules->last_id) ||
	       hashmap_remove(&modules->skipped, modules->last_id));
	return modules->last_id;
}

uint32_t modules_hold(struct modules *modules, const struct file_identity *contents)
{
	struct module *module = hashmap_get(&modules->by_contents, key_of(contents));

	if (!module || memcmp(&module->contents, contents, sizeof(*contents)) != 0) {
		module = NEW(struct module);
		*module = (struct module){ .id = new_id(modules), .contents = *contents };
		hashmap_put(&modules->by_contents, key_of(contents), module);
		hashmap_put(&modules->by_id, module->id, module);
	} else if (!module->users) {
		list_remove(&modules->unused, &module->link);
		modules->unused_count--;
	}
	module->users++;
	return module->id;
}

static struct module *oldest_unused(const struct modules *modules)
{
	return LIST_ITEM(modules->unused.first, struct module, link);
}

static void forget(struct modules *modules, struct module *module)
{
	uint32_t ahead = (module->id + modules->max_id - modules->last_id) % modules->max_id;

	// Most ids go soon after they were given, and the count is most of a round away from those.
	if (ahead && ahead < modules->max_id / 2)
		hashmap_put(&modules->skipped, module->id, modules);
	if (hashmap_get(&modules->by_contents, key_of(&module->contents)) == module)
		hashmap_remove(&modules->by_contents, key_of(&module->contents));
	hashmap_remove(&modules->by_id, module->id);
	list_remove(&modules->unused, &module->link);
	modules->unused_count--;
	free(module);
}

void modules_release(struct modules *modules, uint32_t id)
{
	struct module *module = hashmap_get(&modules->by_id, id);

	if (--module->users)
		return;
	module->released_ns = monotonic_ns();
	list_append(&modules->unused, &module->link);
	if (++modules->unused_count > MAX_UNUSED)
		forget(modules, oldest_unused(modules));
}

void modules_forget(struct modules *modules, uint64_t before_ns)
{
	while (modules->unused.first && oldest_unused(modules)->released_ns < before_ns)
		forget(modules, oldest_unused(modules));
}

bool modules_know(const struct modules *modules, uint32_t id)
{
	return hashmap_get(&modules->by_id, id) != NULL;
}
