#include "runtime/families.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct family {
	uint64_t key;
	struct runtime_process process;
	unsigned members;
	struct list_link link; // while it has none
};

void families_free(struct families *families)
{
	HASHMAP_FOREACH(entry, &families->by_key)
		free(entry->value);
	hashmap_free(&families->by_key);
}

static void remove_unused(struct families *families, struct family *family)
{
	sampler_set(families->sampler, "runtime_processes", &family->key, NULL);
	sampler_shared_state(families->sampler)->runtime_process_count--;
	list_remove(&families->unused, &family->link);
	free(hashmap_remove(&families->by_key, family->key));
}

static struct family *add(struct families *families, uint64_t key,
			  const struct runtime_process *process)
{
	if (families->by_key.count == MAX_RUNTIME_PROCESSES && families->unused.first)
		remove_unused(families, LIST_ITEM(families->unused.first, struct family, link));
	if (sampler_set(families->sampler, "runtime_processes", &key, process))
		return NULL;
	sampler_shared_state(families->sampler)->runtime_process_count++;
	struct family *family = NEW(struct family);

	*family = (struct family){ .key = key, .process = *process, .members = 1 };
	hashmap_put(&families->by_key, key, family);
	return family;
}

// NULL if the entry is in use and is another.
static struct family *join(struct families *families, uint64_t key,
			   const struct runtime_process *process)
{
	struct family *family = hashmap_get(&families->by_key, key);

	if (family && !memcmp(&family->process, process, sizeof(*process))) {
		if (!family->members++)
			list_remove(&families->unused, &family->link);
		return family;
	}
	if (family && family->members)
		return NULL;
	if (family)
		remove_unused(families, family);
	return add(families, key, process);
}

// Relatives that load a runtime after their fork, as a database's do, may each have it elsewhere.
struct family *families_join(struct families *families, uint64_t family_key, uint64_t exec_id,
			     const struct runtime_process *process)
{
	return join(families, family_key, process) ?: join(families, exec_id, process);
}

bool families_has_other(const struct families *families, uint64_t family_key,
			enum runtime_index runtime)
{
	const struct family *family = hashmap_get(&families->by_key, family_key);

	return family && family->members && family->process.runtime != runtime;
}

void families_leave(struct families *families, struct family *family)
{
	if (family && !--family->members)
		list_append(&families->unused, &family->link);
}
