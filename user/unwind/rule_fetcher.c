#include "unwind/rule_fetcher.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/thread.h"
#include "unwind/rule_worker.h"

#define THREAD_COUNT 4
#define MAX_THREADS_PER_DEVICE 2
// A spare thread takes a page only when each thread before it has spent this long on its own.
#define SPARE_DELAY_NS (250 * NS_PER_MS)
// An idle worker is ended after this long, which gives its memory back.
#define WORKER_LIFE_NS (120 * NS_PER_SEC)
#define SPARE_WORKER_LIFE_NS NS_PER_SEC

struct fetch {
	struct list_link link;
	uint32_t module_id;
	struct page_request request; // all zeros for one that closes a file
	struct rule_page *page;	     // null if the file could not be read
	bool may_retry;
};

// A thread and its worker.
struct fetch_thread {
	struct rule_fetcher *fetcher;
	pthread_t handle;
	pthread_cond_t woken;
	struct worker *worker;
	struct fetch *fetch; // in progress, or null
	uint64_t since_ns;   // when that began or ended
	uint64_t wake_ns;    // when its current wait times out
};

struct rule_fetcher {
	struct rule_fetcher_options options;
	int done_fd;
	size_t thread_count; // that have started

	pthread_mutex_t lock; // for the rest
	struct fetch_thread threads[THREAD_COUNT];
	struct list waiting;
	struct list done;
	struct hashmap failures; // module id to its errno, so that a bad file costs one worker
	bool is_stopping;
};

static struct fetch *fetch_of(struct list_link *link)
{
	return LIST_ITEM(link, struct fetch, link);
}

// Returns 0, or the failure to remember for the file's other pages.
static int fetch_page(struct worker *worker, struct fetch *fetch, int known_failure)
{
	const struct page_request *request = &fetch->request;
	uint64_t file_offset = frame_file_offset(request->page << RULE_PAGE_SHIFT);
	struct binary binary =
		known_failure ? (struct binary){ .fd = -1 } : request->open(request->context);
	AUTO_BUFFER struct buffer reply = { 0 };
	AUTO_CLOSE int fd = binary.fd;
	struct error err = { 0 };
	int ret = known_failure
			  ?: fd < 0 ? fd
				    : rule_worker_call(worker, &binary, file_offset, &reply, &err);

	// A failure is remembered for a minute or more, so the file gets a second try: a worker may
	// be killed, or fail to start, through no fault of the file's.
	if (fd >= 0 && (ret == -EPIPE || ret == -ETIMEDOUT || error_is_shortage(ret)))
		ret = rule_worker_call(worker, &binary, file_offset, &reply, &err);
	if (ret && fd >= 0)
		log_debug("no unwind rules for %s: %s", binary.path, err.message);
	// Some JIT compilers keep their code in a file, and the 32-bit vDSO is not read.
	if (ret == -ENOEXEC || ((fd >= 0 || known_failure) && ret == -EINVAL)) {
		fetch->page = rule_page_uniform(RULE_FRAME_POINTER, END_COMPLETE);
		return ret;
	}
	if (!ret && !request->is_intact(request->context, fd))
		return 0;
	fetch->page = ret ? NULL : rule_page_parse(reply.items, reply.count);
	fetch->may_retry = !fetch->page && (fd >= 0 || known_failure || error_is_shortage(ret) ||
					    ret == -ETIMEDOUT);
	return fd >= 0 || ret == -ETIMEDOUT ? ret : 0;
}

static void close_file(struct worker *worker, uint32_t module_id)
{
	AUTO_BUFFER struct buffer reply = { 0 };

	if (worker_is_running(worker))
		rule_worker_call(worker, &(struct binary){ module_id, -1, -1, "" },
				 REQUEST_CLOSE_FILE, &reply, NULL);
}

static bool may_take(const struct fetch_thread *thread, const struct fetch *fetch)
{
	const struct fetch_thread *threads = thread->fetcher->threads;
	unsigned on_device = 0;

	// Only the first worker is told to close a file. A spare one soon exits anyway.
	if (!fetch->request.open)
		return thread == threads;
	for (const struct fetch_thread *other = threads; other < threads + THREAD_COUNT; other++) {
		if (other->fetch && other->fetch->module_id == fetch->module_id)
			return false;
		on_device += other->fetch && other->fetch->request.device == fetch->request.device;
	}
	return on_device < MAX_THREADS_PER_DEVICE;
}

// The next fetch for this thread, or NULL. `*from_ns` is when it may take that.
static struct fetch *next_fetch(const struct fetch_thread *thread, uint64_t *from_ns)
{
	*from_ns = 0;
	for (const struct fetch_thread *earlier = thread->fetcher->threads; earlier < thread;
	     earlier++) {
		if (!earlier->fetch)
			return NULL;
		*from_ns = MAX(*from_ns, earlier->since_ns + SPARE_DELAY_NS);
	}
	for (struct list_link *link = thread->fetcher->waiting.first; link; link = link->next) {
		if (may_take(thread, fetch_of(link)))
			return fetch_of(link);
	}
	return NULL;
}

// Only the first idle thread can take a page. It is left asleep if it will wake in time.
static void wake_next_thread(struct rule_fetcher *fetcher)
{
	for (struct fetch_thread *thread = fetcher->threads;
	     thread < fetcher->threads + THREAD_COUNT; thread++) {
		uint64_t from_ns;

		if (thread->fetch)
			continue;
		if (next_fetch(thread, &from_ns) && from_ns < thread->wake_ns)
			pthread_cond_signal(&thread->woken);
		return;
	}
}

// Releases the lock while the worker runs.
static void run_fetch(struct fetch_thread *thread, struct fetch *fetch)
{
	struct rule_fetcher *fetcher = thread->fetcher;
	int failure = -(int)(intptr_t)hashmap_get(&fetcher->failures, fetch->module_id);

	list_remove(&fetcher->waiting, &fetch->link);
	thread->fetch = fetch;
	thread->since_ns = monotonic_ns();
	wake_next_thread(fetcher);
	pthread_mutex_unlock(&fetcher->lock);
	if (fetch->request.open)
		failure = fetch_page(thread->worker, fetch, failure);
	else
		close_file(thread->worker, fetch->module_id);
	pthread_mutex_lock(&fetcher->lock);
	thread->fetch = NULL;
	thread->since_ns = monotonic_ns();
	if (!fetch->request.open) {
		hashmap_remove(&fetcher->failures, fetch->module_id);
		free(fetch);
	} else {
		if (failure)
			hashmap_put(&fetcher->failures, fetch->module_id,
				    (void *)(intptr_t)-failure);
		list_append(&fetcher->done, &fetch->link);
		eventfd_write(fetcher->done_fd, 1);
	}
	wake_next_thread(fetcher);
}

static void *run_thread(void *argument)
{
	struct fetch_thread *thread = argument;
	struct rule_fetcher *fetcher = thread->fetcher;

	pthread_mutex_lock(&fetcher->lock);
	while (!fetcher->is_stopping) {
		uint64_t from_ns;
		struct fetch *fetch = next_fetch(thread, &from_ns);
		uint64_t life_ns =
			thread == fetcher->threads ? WORKER_LIFE_NS : SPARE_WORKER_LIFE_NS;
		uint64_t stop_ns = worker_is_running(thread->worker) ? thread->since_ns + life_ns
								     : NO_DEADLINE;

		if (fetch && from_ns <= monotonic_ns()) {
			run_fetch(thread, fetch);
		} else if (stop_ns <= monotonic_ns()) {
			pthread_mutex_unlock(&fetcher->lock);
			worker_stop(thread->worker);
			pthread_mutex_lock(&fetcher->lock);
		} else {
			thread->wake_ns = MIN(fetch ? from_ns : NO_DEADLINE, stop_ns);
			struct timespec deadline = ns_timespec(thread->wake_ns);

			pthread_cond_timedwait(&thread->woken, &fetcher->lock, &deadline);
		}
	}
	pthread_mutex_unlock(&fetcher->lock);
	return NULL;
}

int rule_fetcher_create(const struct rule_fetcher_options *options, struct rule_fetcher **out,
			struct error *err)
{
	struct rule_fetcher *fetcher = NEW(struct rule_fetcher);

	fetcher->options = *options;
	pthread_mutex_init(&fetcher->lock, NULL);
	fetcher->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int ret = fetcher->done_fd < 0 ? -errno : 0;

	for (struct fetch_thread *thread = fetcher->threads;
	     thread < fetcher->threads + THREAD_COUNT; thread++) {
		thread->fetcher = fetcher;
		thread->worker = rule_worker_create(options->debug_dirs, options->debug_dir_count,
						    options->worker_bytes);
		condition_init(&thread->woken);
		ret = ret ?: thread_start(&thread->handle, run_thread, thread);
		fetcher->thread_count += !ret;
	}
	if (ret) {
		rule_fetcher_destroy(fetcher);
		return error_set(err, ret, "start a thread");
	}
	*out = fetcher;
	return 0;
}

// Empties the list.
static void deliver(const struct rule_fetcher *fetcher, struct list *fetches)
{
	for (struct fetch *fetch; (fetch = fetch_of(fetches->first)); free(fetch)) {
		list_remove(fetches, &fetch->link);
		if (fetch->request.open)
			fetcher->options.deliver(
				fetcher->options.context, &fetch->request,
				fetch->page ?: rule_page_uniform(RULE_STOP, END_UNREADABLE_FILE),
				fetch->may_retry);
	}
}

void rule_fetcher_destroy(struct rule_fetcher *fetcher)
{
	if (!fetcher)
		return;
	pthread_mutex_lock(&fetcher->lock);
	fetcher->is_stopping = true;
	for (size_t i = 0; i < THREAD_COUNT; i++)
		pthread_cond_signal(&fetcher->threads[i].woken);
	pthread_mutex_unlock(&fetcher->lock);
	for (size_t i = 0; i < THREAD_COUNT; i++) {
		if (i < fetcher->thread_count)
			pthread_join(fetcher->threads[i].handle, NULL);
		worker_destroy(fetcher->threads[i].worker);
	}
	rule_fetcher_collect(fetcher);
	deliver(fetcher, &fetcher->waiting);
	hashmap_free(&fetcher->failures);
	close_fd(&fetcher->done_fd);
	free(fetcher);
}

static void submit(struct rule_fetcher *fetcher, struct fetch wanted)
{
	struct fetch *fetch = mem_copy(&wanted, sizeof(wanted));

	pthread_mutex_lock(&fetcher->lock);
	list_append(&fetcher->waiting, &fetch->link);
	wake_next_thread(fetcher);
	pthread_mutex_unlock(&fetcher->lock);
}

void rule_fetcher_request(struct rule_fetcher *fetcher, const struct page_request *request)
{
	submit(fetcher,
	       (struct fetch){ .module_id = frame_module_id(request->page << RULE_PAGE_SHIFT),
			       .request = *request });
}

void rule_fetcher_close_file(struct rule_fetcher *fetcher, uint32_t module_id)
{
	submit(fetcher, (struct fetch){ .module_id = module_id });
}

int rule_fetcher_fd(const struct rule_fetcher *fetcher)
{
	return fetcher->done_fd;
}

void rule_fetcher_collect(struct rule_fetcher *fetcher)
{
	eventfd_t ignored;

	pthread_mutex_lock(&fetcher->lock);
	struct list done = fetcher->done;

	fetcher->done = (struct list){ 0 };
	eventfd_read(fetcher->done_fd, &ignored);
	pthread_mutex_unlock(&fetcher->lock);
	deliver(fetcher, &done);
}

struct worker_usage rule_fetcher_usage(const struct rule_fetcher *fetcher)
{
	struct worker_usage sum = { 0 };

	for (size_t i = 0; i < THREAD_COUNT; i++) {
		struct worker_usage usage = worker_usage(fetcher->threads[i].worker);

		sum.cpu_ns += usage.cpu_ns;
		sum.peak_rss_bytes += usage.peak_rss_bytes;
		sum.rss_bytes += usage.rss_bytes;
	}
	return sum;
}
