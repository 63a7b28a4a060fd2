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

struct rule_store {
	struct rule_fetcher *fetcher;
	struct hashmap pages;
	struct list by_age; // the least recently used first
	size_t bytes;
	size_t max_bytes;
	struct hashmap open_files; // module id to the store itself
	struct hashmap retries;	   // module id to the backoff of one that has unreadable pages
};

static void evict(struct rule_store *store, struct cached_page *cached)
{
	hashmap_remove(&store->pages, cached->key);
	list_remove(&store->by_age, &cached->link);
	store->bytes -= cached->page->memory_bytes;
	rule_page_destroy(cached->page);
	free(cached);
}

static void plan_retry(struct rule_store *store, uint64_t module_id)
{
	if (!hashmap_get(&store->retries, module_id))
		hashmap_put(&store->retries, module_id, NEW(struct backoff));
	backoff_fail(hashmap_get(&store->retries, module_id), monotonic_ns());
}

static void take_page(void *context, const struct page_request *request, struct rule_page *page,
		      bool may_retry)
{
	struct rule_store *store = context;
	struct cached_page *cached = hashmap_get(&store->pages, request->page);

	if (may_retry)
		plan_retry(store, frame_module_id(request->page << RULE_PAGE_SHIFT));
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
	HASHMAP_FOREACH(entry, &store->retries)
		free(entry->value);
	hashmap_free(&store->retries);
	hashmap_free(&store->pages);
	hashmap_free(&store->open_files);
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
	hashmap_put(&store->open_files, frame_module_id(request->page << RULE_PAGE_SHIFT), store);
	rule_fetcher_request(store->fetcher, request);
}

void rule_store_close_file(struct rule_store *store, uint32_t module_id)
{
	if (hashmap_remove(&store->open_files, module_id))
		rule_fetcher_close_file(store->fetcher, module_id);
}

struct renewal {
	struct rule_store *store;
	const struct page_renewal *asked;
	struct hashmap retried; // module id to the store
};

// A page may be asked for after its file was closed.
static bool close_if_unknown(void *context, uint64_t module_id, void *store)
{
	const struct renewal *renewal = context;
	bool is_known = renewal->asked->knows(renewal->asked->context, (uint32_t)module_id);

	if (!is_known)
		rule_fetcher_close_file(((struct rule_store *)store)->fetcher, (uint32_t)module_id);
	return !is_known;
}

static bool review_retry(void *context, uint64_t module_id, void *backoff)
{
	struct renewal *renewal = context;
	const struct page_renewal *asked = renewal->asked;

	if (!asked->knows(asked->context, (uint32_t)module_id)) {
		free(backoff);
		return true;
	}
	if (backoff_is_due(backoff, asked->now_ns)) {
		hashmap_put(&renewal->retried, module_id, renewal->store);
		rule_store_close_file(renewal->store, (uint32_t)module_id);
		asked->retrying(asked->context, (uint32_t)module_id);
	}
	return false;
}

void rule_store_renew(struct rule_store *store, const struct page_renewal *asked)
{
	struct renewal renewal = { .store = store, .asked = asked };

	hashmap_remove_if(&store->open_files, close_if_unknown, &renewal);
	hashmap_remove_if(&store->retries, review_retry, &renewal);
	for (struct list_link *link = store->by_age.first, *next; link; link = next) {
		struct cached_page *cached = LIST_ITEM(link, struct cached_page, link);
		uint32_t module_id = frame_module_id(cached->key << RULE_PAGE_SHIFT);

		next = link->next;
		if (!asked->knows(asked->context, module_id) ||
		    hashmap_get(&renewal.retried, module_id))
			evict(store, cached);
	}
	hashmap_free(&renewal.retried);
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
