#include "elf/section_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"

#define MAX_ENTRIES 256
#define MAX_IDLE_NS (120 * NS_PER_SEC)

struct entry {
	struct list_link link;
	struct section_key key;
	bool is_published;
	unsigned users;
	uint64_t used_ns;
	size_t size;
	_Alignas(max_align_t) uint8_t bytes[];
};

static struct {
	struct list entries; // the least recently used first
	size_t count;
	size_t bytes;
	size_t max_bytes;
} cache;

static struct entry *entry_of(const uint8_t *bytes)
{
	return (struct entry *)(bytes - offsetof(struct entry, bytes));
}

static void make_room(size_t wanted)
{
	uint64_t now_ns = monotonic_ns();

	for (struct list_link *link = cache.entries.first, *next; link; link = next) {
		struct entry *entry = LIST_ITEM(link, struct entry, link);
		bool is_crowded =
			cache.bytes + wanted > cache.max_bytes || cache.count > MAX_ENTRIES;

		next = link->next;
		if (entry->users ||
		    (entry->is_published && !is_crowded && now_ns - entry->used_ns < MAX_IDLE_NS))
			continue;
		list_remove(&cache.entries, link);
		cache.count--;
		cache.bytes -= entry->size;
		free(entry);
	}
}

void section_cache_trim(size_t max_bytes)
{
	cache.max_bytes = max_bytes;
	make_room(0);
}

const uint8_t *section_cache_find(const struct section_key *key, size_t *size)
{
	for (struct list_link *link = cache.entries.last; link; link = link->previous) {
		struct entry *entry = LIST_ITEM(link, struct entry, link);

		if (entry->is_published && !memcmp(&entry->key, key, sizeof(*key))) {
			entry->users++;
			*size = entry->size;
			return entry->bytes;
		}
	}
	return NULL;
}

uint8_t *section_cache_reserve(size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	make_room(size);
	struct entry *entry = malloc(sizeof(*entry) + size);

	// What is free in the heap counts against its limit too.
	if (!entry) {
		mem_give_back();
		entry = malloc(sizeof(*entry) + size);
	}
	if (!entry)
		return NULL;
	*entry = (struct entry){ .users = 1, .size = size };
	list_append(&cache.entries, &entry->link);
	cache.count++;
	cache.bytes += size;
	return entry->bytes;
}

void section_cache_publish(const uint8_t *bytes, const struct section_key *key)
{
	entry_of(bytes)->key = *key;
	entry_of(bytes)->is_published = true;
}

void section_cache_release(const uint8_t *bytes)
{
	struct entry *entry = entry_of(bytes);

	entry->users--;
	entry->used_ns = monotonic_ns();
	list_remove(&cache.entries, &entry->link);
	list_append(&cache.entries, &entry->link);
	make_room(0);
}
