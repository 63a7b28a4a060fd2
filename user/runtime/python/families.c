#include "runtime/python/families.h"

#include <stdlib.h>

#include "base/memory.h"

struct python_family {
	uint64_t key;
	struct python_process process;
	unsigned members;
	struct list_link link; // while it has none
};

void python_families_free(struct python_families *families)
{
	HASHMAP_FOREACH(entry, &families->by_key)
		free(entry->value);
	hashmap_free(&families->by_key);
}

static void remove_unused(struct python_families *families, struct python_family *family)
{
	interpreters_remove_python(families->interpreters, family->key);
	list_remove(&families->unused, &family->link);
	free(hashmap_remove(&families->by_key, family->key));
}

static struct python_family *add(struct python_families *families, uint64_t key,
				 const struct python_process *process)
{
	if (families->by_key.count == MAX_PYTHON_PROCESSES && families->unused.first)
		remove_unused(families,
			      LIST_ITEM(families->unused.first, struct python_family, link));
	if (!interpreters_add_python(families->interpreters, key, process))
		return NULL;
	struct python_family *family = NEW(struct python_family);

	*family = (struct python_family){ .key = key, .process = *process, .members = 1 };
	hashmap_put(&families->by_key, key, family);
	return family;
}

struct python_family *python_families_join(struct python_families *families, uint64_t family_key,
					   uint64_t exec_id, const struct python_process *process)
{
	struct python_family *family = hashmap_get(&families->by_key, family_key);

	if (!family)
		return add(families, family_key, process);
	if (family->process.runtime_addr == process->runtime_addr &&
	    family->process.layout.minor == process->layout.minor) {
		if (!family->members++)
			list_remove(&families->unused, &family->link);
		return family;
	}
	// Relatives that load Python after their fork, as a database's do, may each have it
	// elsewhere.
	if (family->members)
		return add(families, exec_id, process);
	remove_unused(families, family);
	return add(families, family_key, process);
}

void python_families_leave(struct python_families *families, struct python_family *family)
{
	if (family && !--family->members)
		list_append(&families->unused, &family->link);
}
