#include "labels/sets.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "include/labels.h"

#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

struct label_set {
	uint64_t used_ns;
	VEC(struct sample_label) labels; // which owns its texts
};

// A program must not pass its samples off as another's, or as another kind.
static bool is_reserved(const char *key)
{
	static const char *const reserved[] = {
		"comm",	     "process",	  "thread",	  "pid",       "tid",
		"cgroup",    "container", "container_id", "image",     "pod",
		"namespace", "unit",	  "state",	  "wait",      "waker",
		"idle",	     "event",	  "memory",	  "truncated", LABEL_MORE,
	};

	for (size_t i = 0; i < ARRAY_LEN(reserved); i++) {
		if (!strcmp(key, reserved[i]))
			return true;
	}
	return false;
}

// Takes over the value.
static void put(struct label_set *set, const char *key, char *value)
{
	VEC_FOREACH(label, &set->labels) {
		if (!strcmp(label->key, key)) {
			free((char *)label->value);
			label->value = value;
			return;
		}
	}
	VEC_PUSH(&set->labels, { mem_strdup(key), value });
}

static void put_id(struct label_set *set, const char *key, const char *bytes, size_t size)
{
	char *text = mem_alloc(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", (uint8_t)bytes[i]);
	// An id of zeros stands for none.
	if (text[strspn(text, "0")])
		put(set, key, text);
	else
		free(text);
}

static char *text_of(const char *bytes, size_t length, size_t room)
{
	return mem_printf("%.*s%s", (int)MIN(length, room), bytes, length > room ? "..." : "");
}

static void take_slot(struct label_sets *sets, struct label_set *set, const struct label_slot *slot)
{
	if (slot->key_length == SLOT_OF_TRACE) {
		put_id(set, "trace_id", slot->value, TRACE_ID_BYTES);
		put_id(set, "span_id", slot->value + TRACE_ID_BYTES, SPAN_ID_BYTES);
		return;
	}
	AUTO_FREE char *given = text_of(slot->key, slot->key_length, LABEL_KEY_BYTES);
	AUTO_FREE char *key = mem_printf("%s%s", is_reserved(given) ? "go_" : "", given);

	if (slot->key_length == SLOT_OF_MORE || !*key ||
	    (pool_count(&sets->keys) == MAX_LABEL_KEYS &&
	     !pool_find(&sets->keys, key, strlen(key), &(uint32_t){ 0 }))) {
		put(set, LABEL_MORE, mem_strdup("true"));
		return;
	}
	pool_add_string(&sets->keys, key);
	put(set, key, text_of(slot->value, slot->value_length, LABEL_VALUE_BYTES));
}

uint64_t label_sets_add(struct label_sets *sets, struct frames words, uint64_t time_ns)
{
	size_t count = MIN(words.count / CHUNK_FRAMES, MAX_LABEL_SLOTS);

	if (!count)
		return 0;
	uint64_t id = hash_bytes(words.items, words.count * sizeof(*words.items)) | 1;
	struct label_set *set = hashmap_get(&sets->by_id, id);

	if (!set) {
		set = NEW(struct label_set);
		hashmap_put(&sets->by_id, id, set);
		for (size_t i = 0; i < count; i++)
			take_slot(sets, set, (const struct label_slot *)words.items + i);
	}
	set->used_ns = MAX(set->used_ns, time_ns);
	return id;
}

const struct sample_label *label_sets_find(const struct label_sets *sets, uint64_t id,
					   size_t *count)
{
	const struct label_set *set = id ? hashmap_get(&sets->by_id, id) : NULL;

	*count = set ? MIN(set->labels.count, MAX_PROGRAM_LABELS + 3) : 0;
	return set ? set->labels.items : NULL;
}

static bool free_if_old(void *before_ns, uint64_t id __attribute__((unused)), void *value)
{
	struct label_set *set = value;

	if (set->used_ns >= *(const uint64_t *)before_ns)
		return false;
	VEC_FOREACH(label, &set->labels) {
		free((char *)label->key);
		free((char *)label->value);
	}
	VEC_FREE(&set->labels);
	free(set);
	return true;
}

void label_sets_forget(struct label_sets *sets, uint64_t before_ns)
{
	hashmap_remove_if(&sets->by_id, free_if_old, &before_ns);
	// A program that has used up the keys gives them back once its sets are gone.
	if (pool_count(&sets->keys) < MAX_LABEL_KEYS)
		return;
	pool_free(&sets->keys);
	HASHMAP_FOREACH(entry, &sets->by_id) {
		VEC_FOREACH(label, &((struct label_set *)entry->value)->labels) {
			if (pool_count(&sets->keys) < MAX_LABEL_KEYS)
				pool_add_string(&sets->keys, label->key);
		}
	}
}

void label_sets_free(struct label_sets *sets)
{
	label_sets_forget(sets, UINT64_MAX);
	hashmap_free(&sets->by_id);
	pool_free(&sets->keys);
}
