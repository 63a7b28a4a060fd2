#include "unwind/rule_store.h"

#include "base/backoff.h"
#include "base/hashmap.h"
#include "base/job_thread.h"
#include "base/list.h"
#include "base/log.h"
#include "base/scope.h"
#include "unwind/rule_worker.h"

struct cached_page {
	__u64 key;
	struct rule_page *page;
	struct list_link link;
};

struct rule_store {
	struct job_thread *thread;
	struct hashmap pages;
	struct list by_age; // the least recently used first
	size_t bytes;
	size_t max_bytes;
	struct hashmap open_files; // module id to the store itself
	struct hashmap retries;	   // module id to the backoff of one that has unreadable pages

	// For the thread alone while there are jobs.
	struct worker *worker;
	struct hashmap failures; // module id to its errno, so that a bad file costs one worker
};

struct page_job {
	struct job job;
	struct rule_store *store;
	struct page_request request; // `arrived` is null for one that closes a file
	struct rule_page *page;
	bool is_elf;
	struct error err;
};

int rule_store_create(const struct rule_store_options *options, struct rule_store **out,
		      struct error *err)
{
	struct job_thread *thread;
	int ret = job_thread_create(&thread, err);

	if (ret)
		return ret;
	struct rule_store *store = NEW(struct rule_store);

	store->thread = thread;
	store->max_bytes = options->cache_bytes;
	store->worker = rule_worker_create(options->debug_dirs, options->debug_dir_count,
					   options->worker_bytes);
	*out = store;
	return 0;
}

static void evict(struct rule_store *store, struct cached_page *cached)
{
	hashmap_remove(&store->pages, cached->key);
	list_remove(&store->by_age, &cached->link);
	store->bytes -= cached->page->memory_bytes;
	rule_page_destroy(cached->page);
	free(cached);
}

void rule_store_destroy(struct rule_store *store)
{
	if (!store)
		return;
	job_thread_destroy(store->thread);
	worker_destroy(store->worker);
	while (store->by_age.first)
		evict(store, LIST_ITEM(store->by_age.first, struct cached_page, link));
	HASHMAP_FOREACH(entry, &store->failures)
		free(entry->value);
	hashmap_free(&store->failures);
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

static int call_worker(struct page_job *job, uint64_t file_offset, struct buffer *reply)
{
	return rule_worker_call(job->store->worker, &job->request.binary, file_offset, reply,
				&job->err);
}

static void fetch_page(struct job *base)
{
	struct page_job *job = (struct page_job *)base;
	struct hashmap *failures = &job->store->failures;
	const int *failure = hashmap_get(failures, job->request.binary.id);
	AUTO_BUFFER struct buffer reply = { 0 };
	uint64_t file_offset = frame_file_offset(job->request.page << RULE_PAGE_SHIFT);
	int ret = failure ? *failure : call_worker(job, file_offset, &reply);

	// A failure is remembered for a minute or more, so the file gets a second try: a worker may
	// be killed through no fault of the file's.
	if (!failure && (ret == -EPIPE || ret == -ETIMEDOUT))
		ret = call_worker(job, file_offset, &reply);
	if (!ret)
		job->page = rule_page_parse(reply.items, reply.count);
	else if (!failure)
		hashmap_put(failures, job->request.binary.id, mem_copy(&ret, sizeof(ret)));
	// Some JIT compilers keep their code in a file.
	job->is_elf = ret != -ENOEXEC && ret != -EINVAL;
	if (!job->is_elf)
		job->page = rule_page_uniform(RULE_FRAME_POINTER, END_COMPLETE);
}

static void plan_retry(struct rule_store *store, uint64_t module_id)
{
	if (!hashmap_get(&store->retries, module_id))
		hashmap_put(&store->retries, module_id, NEW(struct backoff));
	backoff_fail(hashmap_get(&store->retries, module_id), monotonic_ns());
}

static void deliver_page(struct job *base)
{
	AUTO_FREE struct page_job *job = (struct page_job *)base;
	const struct page_request *request = &job->request;
	struct rule_store *store = job->store;
	struct cached_page *cached = hashmap_get(&store->pages, request->page);

	if (job->err.message[0])
		log_debug("no unwind rules for %s: %s", request->binary.path, job->err.message);
	if (!job->page && request->binary.fd >= 0)
		plan_retry(store, request->binary.id);
	if (!job->page || (job->is_elf && !request->is_intact(request->context))) {
		rule_page_destroy(job->page);
		job->page = rule_page_uniform(RULE_STOP, END_UNREADABLE_FILE);
	}
	if (cached)
		evict(store, cached);
	store->bytes += job->page->memory_bytes;
	while (store->bytes > store->max_bytes && store->by_age.first)
		evict(store, LIST_ITEM(store->by_age.first, struct cached_page, link));
	cached = NEW(struct cached_page);
	*cached = (struct cached_page){ .key = request->page, .page = job->page };
	hashmap_put(&store->pages, cached->key, cached);
	list_append(&store->by_age, &cached->link);
	request->arrived(request->context, request->page);
}

static void submit(struct rule_store *store, struct job steps, const struct page_request *request)
{
	struct page_job *job = NEW(struct page_job);

	job->job = steps;
	job->store = store;
	job->request = *request;
	job_thread_submit(store->thread, &job->job);
}

void rule_store_request(struct rule_store *store, const struct page_request *request)
{
	hashmap_put(&store->open_files, request->binary.id, store);
	submit(store, (struct job){ .run = fetch_page, .finish = deliver_page }, request);
}

static void close_file(struct job *base)
{
	struct page_job *job = (struct page_job *)base;
	AUTO_FREE int *failure = hashmap_remove(&job->store->failures, job->request.binary.id);
	AUTO_BUFFER struct buffer reply = { 0 };

	if (!failure)
		call_worker(job, REQUEST_CLOSE_FILE, &reply);
}

static void free_job(struct job *job)
{
	free(job);
}

static void submit_closing(struct rule_store *store, uint64_t module_id)
{
	submit(store, (struct job){ .run = close_file, .finish = free_job },
	       &(struct page_request){ .binary = { module_id, -1, -1, "" } });
}

void rule_store_close_file(struct rule_store *store, uint32_t module_id)
{
	if (hashmap_remove(&store->open_files, module_id))
		submit_closing(store, module_id);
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
		submit_closing(store, module_id);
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
	return job_thread_fd(store->thread);
}

void rule_store_collect(struct rule_store *store)
{
	job_thread_collect(store->thread);
}

struct worker_usage rule_store_usage(const struct rule_store *store)
{
	return worker_usage(store->worker);
}
