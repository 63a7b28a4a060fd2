#include "capture/expiry.h"

#include "base/clock.h"
#include "base/numbers.h"

struct expiry {
	const struct modules *modules;
	struct hashmap retried; // module id to the expiry itself
};

static bool knows(void *context, uint32_t module_id)
{
	const struct expiry *expiry = context;

	return modules_know(expiry->modules, module_id);
}

static void note_retry(void *context, uint32_t module_id)
{
	struct expiry *expiry = context;

	hashmap_put(&expiry->retried, module_id, expiry);
}

static bool is_stale(void *context, __u64 page)
{
	const struct expiry *expiry = context;
	uint32_t module_id = frame_module_id(page << RULE_PAGE_SHIFT);

	return !knows(context, module_id) || hashmap_get(&expiry->retried, module_id);
}

void expire_modules(const struct module_caches *caches, uint64_t patience_ns)
{
	struct modules *modules = files_modules(caches->files);
	struct expiry expiry = { .modules = modules };
	uint64_t now_ns = monotonic_ns();

	modules_forget(modules, now_ns - MIN(patience_ns, now_ns));
	rule_store_renew(caches->rules,
			 &(struct page_renewal){ now_ns, knows, note_retry, &expiry });
	tables_remove_pages(caches->tables, is_stale, &expiry);
	namer_forget(caches->namer);
	hashmap_free(&expiry.retried);
	mem_give_back();
}
