#include "unwind/rule_store.h"

#include "base/backoff.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "base/scope.h"

struct cached_page {
	__u64 key;
	struct rule_page *page;
	struct list_link link;
};

struct module_state {
	bool is_open;		// a worker may have its file open
	bool is_stale;		// the renewal in progress drops its pages
	struct backoff backoff; // after a failure to read it
};

struct rule_store {
	struct rule_fetcher *fetcher;
	struct hashmap pages;
	struct list by_age; // the least recently used first
	size_t bytes;
	size_t max_bytes;
	struct hashmap modules; // id to struct module_state, for each that was asked about
};

static void evict(struct rule_store *store, struct cached_page *cached)
{
	hashmap_remove(&store->pages, cached->key);
	list_remove(&store->by_age, &cached->link);
	store->bytes -= cached->page->memory_bytes;
	rule_page_destroy(cached->page);
	free(cached);
}

static struct module_state *module_of(struct rule_store *store, __u64 page)
{
	uint32_t module_id = frame_module_id(page << RULE_PAGE_SHIFT);

	if (!hashmap_get(&store->modules, module_id))
		hashmap_put(&store->modules, module_id, NEW(struct module_state));
	return hashmap_get(&store->modules, module_id);
}

static void take_page(void *context, const struct page_request *request, struct rule_page *page,
		      bool may_retry)
{
	struct rule_store *store = context;
	struct cached_page *cached = hashmap_get(&store->pages, request->page);
	struct module_state *module = module_of(store, request->page);

	if (may_retry)
		backoff_fail(&module->backoff, monotonic_ns());
	if (cached)
		evict(store, cached);
	store->bytes += page->memory_bytes;
	while (store->bytes > store->max_bytes && store->by_age.first)
		evict(store, LIST_ITEM(store->by_age.first, struct cached_page, link));
	cached = NEW(struct cached_page);
	*cached = (struct cached_page){ .key = request->page, .page = page };
	hashmap_put(&store->pages, cached->key, cached);
	list_append(&store->by_age, &cached->link);
	request->arrived(request->context, request->page);
}

int rule_store_create(const struct rule_store_options *options, struct rule_store **out,
		      struct error *err)
{
	AUTO_FREE struct rule_store *store = NEW(struct rule_store);
	const struct rule_fetcher_options fetching = { options->debug_dirs,
						       options->debug_dir_count,
						       options->worker_bytes, take_page, store };
	int ret = rule_fetcher_create(&fetching, &store->fetcher, err);

	store->max_bytes = options->cache_bytes;
	if (!ret)
		*out = TAKE(store);
	return ret;
}

void rule_store_destroy(struct rule_store *store)
{
	if (!store)
		return;
	rule_fetcher_destroy(store->fetcher);
	while (store->by_age.first)
		evict(store, LIST_ITEM(store->by_age.first, struct cached_page, link));
	HASHMAP_FOREACH(entry, &store->modules)
		free(entry->value);
	hashmap_free(&store->modules);
	hashmap_free(&store->pages);
	free(store);
}

const struct rule_page *rule_store_find(struct rule_store *store, __u64 page)
{
	struct cached_page *cached = hashmap_get(&store->pages, page);

	if (!cached)
		return NULL;
	list_remove(&store->by_age, &cached->link);
	list_append(&store->by_age, &cached->link);
	return cached->page;
}

void rule_store_request(struct rule_store *store, const struct page_request *request)
{
	module_of(store, request->page)->is_open = true;
	rule_fetcher_request(store->fetcher, request);
}

void rule_store_close_file(struct rule_store *store, uint32_t module_id)
{
	struct module_state *module = hashmap_get(&store->modules, module_id);

	if (!module || !module->is_open)
		return;
	module->is_open = false;
	rule_fetcher_close_file(store->fetcher, module_id);
}

static bool drop_if_unknown(void *context, uint64_t module_id, void *module)
{
	const struct page_renewal *asked = context;

	if (asked->knows(asked->context, (uint32_t)module_id))
		return false;
	free(module);
	return true;
}

void rule_store_renew(struct rule_store *store, const struct page_renewal *asked)
{
	HASHMAP_FOREACH(entry, &store->modules) {
		struct module_state *module = entry->value;
		uint32_t module_id = (uint32_t)entry->key;
		bool is_known = asked->knows(asked->context, module_id);

		module->is_stale = !is_known || backoff_is_due(&module->backoff, asked->now_ns);
		if (module->is_stale)
			rule_store_close_file(store, module_id);
		if (module->is_stale && is_known)
			asked->retrying(asked->context, module_id);
	}
	for (struct list_link *link = store->by_age.first, *next; link; link = next) {
		struct cached_page *cached = LIST_ITEM(link, struct cached_page, link);

		next = link->next;
		if (module_of(store, cached->key)->is_stale)
			evict(store, cached);
	}
	hashmap_remove_if(&store->modules, drop_if_unknown, (void *)asked);
}

int rule_store_fd(const struct rule_store *store)
{
	return rule_fetcher_fd(store->fetcher);
}

void rule_store_collect(struct rule_store *store)
{
	rule_fetcher_collect(store->fetcher);
}

struct worker_usage rule_store_usage(const struct rule_store *store)
{
	return rule_fetcher_usage(store->fetcher);
}
