#include "capture/page_requests.h"

#include "base/scope.h"
#include "capture/module_binary.h"

struct open_request {
	struct page_requests *requests;
	uint32_t module_id;
	struct mapped_file *file; // null if the module is no longer open
	VEC(void *) waiters;
};

static void install(struct tables *tables, __u64 key, const struct rule_page *page)
{
	AUTO_VEC VEC(struct rule) rules = { 0 };

	VEC_FOREACH(rule, &page->rules)
		VEC_PUSH(&rules, frame_rule_shorten(*rule));
	tables_install_page(tables, key, page->rows, page->row_count, rules.items, rules.count);
}

const struct frame_rule *page_requests_find(struct page_requests *requests, __u64 frame)
{
	__u64 key = frame_page(frame);
	const struct rule_page *page = rule_store_find(requests->store, key);

	if (!page)
		return NULL;
	if (requests->tables && !tables_have_page(requests->tables, key))
		install(requests->tables, key, page);
	return rule_page_find(page, frame % RULE_PAGE_BYTES);
}

static struct binary open_file(void *context)
{
	const struct open_request *request = context;

	return module_binary_open(request->module_id, request->file);
}

static bool is_intact(void *context, int fd)
{
	const struct open_request *request = context;

	return mapped_file_is_intact(request->file, fd);
}

static void arrived(void *context, __u64 page)
{
	AUTO_FREE struct open_request *request = context;
	struct page_requests *requests = request->requests;

	hashmap_remove(&requests->open, page);
	page_requests_find(requests, page << RULE_PAGE_SHIFT);
	VEC_FOREACH(waiter, &request->waiters)
		requests->resume(requests->context, *waiter);
	VEC_FREE(&request->waiters);
	mapped_file_release(request->file);
}

void page_requests_await(struct page_requests *requests, __u64 frame, void *waiter)
{
	struct open_request *request = hashmap_get(&requests->open, frame_page(frame));

	if (!request) {
		struct mapped_file *file = files_find(requests->files, frame_module_id(frame));

		request = NEW(struct open_request);
		request->requests = requests;
		request->module_id = frame_module_id(frame);
		request->file = file ? mapped_file_hold(file) : NULL;
		hashmap_put(&requests->open, frame_page(frame), request);
		rule_store_request(requests->store,
				   &(struct page_request){
					   .page = frame_page(frame),
					   .device = file ? file->identity.device : 0,
					   .open = open_file,
					   .is_intact = is_intact,
					   .arrived = arrived,
					   .context = request,
				   });
	}
	if (waiter)
		VEC_PUSH(&request->waiters, waiter);
}

void page_requests_drop_waiters(struct page_requests *requests)
{
	HASHMAP_FOREACH(entry, &requests->open)
		((struct open_request *)entry->value)->waiters.count = 0;
}

void page_requests_free(struct page_requests *requests)
{
	hashmap_free(&requests->open);
}
