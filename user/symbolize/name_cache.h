// The answers that the worker has given, by file, under a budget of bytes.
#pragma once

#include "base/backoff.h"
#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "symbolize/protocol.h"

struct cached_file {
	uint64_t id;
	bool answered;	  // the next four are set
	bool is_degraded; // debug information that it has could not be used
	uint32_t build_id;
	uint32_t origin;
	uint32_t remedy;
	bool skip_dwarf;      // that cost a worker its life
	bool given_up;	      // even its symbols did
	struct backoff retry; // after either
	uint64_t searched_ns; // when no debug file was found for it, or 0
	struct pool strings;
	VEC(struct pooled_frame) frames;
	VEC(struct address_reply) answers;
	struct hashmap positions; // address to its place in `answers`, plus one
	size_t bytes;
	struct list_link link;
};

struct name_cache {
	size_t budget_bytes;
	size_t bytes;
	struct hashmap files;
	struct list by_last_use;
};

void name_cache_init(struct name_cache *cache, size_t budget_bytes);
void name_cache_free(struct name_cache *cache);

// The file's entry, an empty one if need be. It lasts until the next name_cache_trim().
struct cached_file *name_cache_use(struct name_cache *cache, uint64_t id);
// Accounts for what `file` has gained, then evicts the least recently used, perhaps `file` too.
void name_cache_trim(struct name_cache *cache, struct cached_file *file);
void name_cache_forget(struct name_cache *cache, bool (*knows)(void *context, uint64_t id),
		       void *context);

// Leaves it as new, but for its backoff.
void cached_file_clear(struct cached_file *file);
// Checks and stores a worker's reply to a request for `addresses`. Stores no answer if it is false.
bool cached_file_add_reply(struct cached_file *file, const uint64_t *addresses, size_t count,
			   struct cursor reply);
const struct address_reply *cached_file_find(const struct cached_file *file, uint64_t address);
