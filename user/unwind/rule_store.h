// Pages of rules: fetched from the worker in the background, and cached.
#pragma once

#include "unwind/rule_fetcher.h"

struct rule_store_options {
	const char *const *debug_dirs; // must outlive the store
	size_t debug_dir_count;
	size_t cache_bytes;
	size_t worker_bytes; // see rule_worker_create()
};

struct rule_store;

int rule_store_create(const struct rule_store_options *options, struct rule_store **out,
		      struct error *err);
// Requests that are still open arrive first, as unreadable.
void rule_store_destroy(struct rule_store *store);

// `page` is a frame_page(). The result lasts until the next collection or renewal.
const struct rule_page *rule_store_find(struct rule_store *store, __u64 page);

void rule_store_request(struct rule_store *store, const struct page_request *request);
// Has the worker let go of a file. Its pages stay cached.
void rule_store_close_file(struct rule_store *store, uint32_t module_id);

struct page_renewal {
	uint64_t now_ns;
	bool (*knows)(void *context, uint32_t module_id);
	// Copies of this module's pages may say that it is unreadable, and should go too.
	void (*retrying)(void *context, uint32_t module_id);
	void *context;
};

// Drops the pages of modules that are no longer known, and of those that could not be read and
// are due for another try.
void rule_store_renew(struct rule_store *store, const struct page_renewal *asked);

// Readable when there is something to collect.
int rule_store_fd(const struct rule_store *store);
void rule_store_collect(struct rule_store *store);

struct worker_usage rule_store_usage(const struct rule_store *store);
