#include "agent/aggregator.h"

#include "export/parts.h"
#include "format/metrics.h"
#include "format/pprof.h"
#include "profile/excerpt.h"

// How far back the page can look without a store.
#define RECENT_NS (600 * NS_PER_SEC)

// Adds a slice if it has one, answers a scrape if it has a sum, and is otherwise for a page.
struct task {
	struct job job;
	struct aggregator *aggregator;

	struct profile *slice;
	struct scrape_sums sums;
	bool ends_window;

	struct http_request *request;
	struct sum *sum;
	struct query query;
	struct window_queue windows;
};

static bool is_recent(struct list_link *link)
{
	return LIST_ITEM(link, struct window_file, link)->closed_ns + RECENT_NS >= monotonic_ns();
}

// For the store and the page.
static void keep_as_pprof(struct aggregator *aggregator, const struct profile *window)
{
	struct window_queue *recent = &aggregator->recent;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error err = { 0 };

	if (pprof_write(window, &bytes, &err)) {
		log_warning("a window is lost: %s", err.message);
		return;
	}
	if (aggregator->store)
		store_add(aggregator->store, window_file_create(window, &bytes));
	if (recent->max_bytes)
		window_queue_push(recent, window_file_create(window, &bytes));
	while (recent->files.first && !is_recent(recent->files.first))
		free(window_queue_pop(recent));
}

static void end_window(struct aggregator *aggregator)
{
	if (aggregator->store || aggregator->recent.max_bytes)
		keep_as_pprof(aggregator, aggregator->window.merger.sum);
	VEC_FOREACH(exporter, &aggregator->exporters)
		exporter_add(*exporter, aggregator->window.merger.sum);
	aggregator->windows++;
	sum_free(&aggregator->window);
}

static uint64_t shed_samples(const struct aggregator *aggregator)
{
	return aggregator->window_budget.shed_samples + aggregator->scrapes_budget.shed_samples;
}

static void add_slice(struct aggregator *aggregator, struct task *task)
{
	const struct label_pairs *labels = aggregator->labels;
	uint64_t shed_before = shed_samples(aggregator);
	struct profile *slice = task->slice;

	if (labels->count) {
		slice = excerpt_make(slice, NULL, 0, &(struct excerpt_style){ .added = labels });
		profile_destroy(task->slice);
	}
	sum_add(&aggregator->window, slice, labels);
	VEC_FOREACH(sum, &task->sums)
		sum_add(*sum, slice, labels);
	VEC_FREE(&task->sums);
	profile_destroy(slice);
	if (shed_samples(aggregator) != shed_before && log_limit_allows(&aggregator->shedding))
		log_warning(
			"a window or a scrape has more stacks than fit, so the rest are cut to "
			"their leaves or counted as [lost]. Raise --max-memory, or shorten it.");
	if (task->ends_window)
		end_window(aggregator);
}

static void copy_windows(const struct aggregator *aggregator, struct window_queue *copies)
{
	const struct profile *open = aggregator->window.merger.sum;
	AUTO_BUFFER struct buffer bytes = { 0 };

	copies->max_bytes = SIZE_MAX;
	for (struct list_link *link = aggregator->recent.files.first; link; link = link->next) {
		const struct window_file *file = LIST_ITEM(link, struct window_file, link);

		window_queue_push(copies, mem_copy(file, sizeof(*file) + file->size));
	}
	if (open && !pprof_write(open, &bytes, NULL))
		window_queue_push(copies, window_file_create(open, &bytes));
}

static void answer(const struct task *task)
{
	struct http_request *request = task->request;
	AUTO_FREE struct sum *sum = task->sum;
	AUTO_BUFFER struct buffer body = { 0 };
	struct error err = { 0 };
	int ret = request ? pprof_write_untimed(sum->merger.sum, &body, &err) : 0;

	sum_free(sum);
	if (ret)
		request_refuse(request, REPLY_UNAVAILABLE, err.message);
	else if (request)
		request_answer(request, "application/octet-stream", &body);
}

static void run_task(struct job *job)
{
	struct task *task = (struct task *)job;

	pthread_mutex_lock(&encode_lock);
	if (task->slice)
		add_slice(task->aggregator, task);
	else if (task->sum)
		answer(task);
	else
		copy_windows(task->aggregator, &task->windows);
	mem_give_back();
	pthread_mutex_unlock(&encode_lock);
}

static void finish_task(struct job *job)
{
	struct task *task = (struct task *)job;

	if (!task->slice && !task->sum)
		pages_answer(task->aggregator->pages, task->request, &task->query, &task->windows);
	free(task);
}

static void submit(struct aggregator *aggregator, struct task task)
{
	task.job = (struct job){ .run = run_task, .finish = finish_task };
	task.aggregator = aggregator;
	job_thread_submit(aggregator->thread, mem_copy(&task, sizeof(task)));
}

void aggregator_add(struct aggregator *aggregator, struct profile *slice, struct scrape_sums sums,
		    bool ends_window)
{
	submit(aggregator,
	       (struct task){ .slice = slice, .sums = sums, .ends_window = ends_window });
}

void aggregator_answer(struct aggregator *aggregator, struct http_request *request, struct sum *sum)
{
	submit(aggregator, (struct task){ .request = request, .sum = sum });
}

void aggregator_page(struct aggregator *aggregator, struct http_request *request,
		     const struct query *query)
{
	submit(aggregator, (struct task){ .request = request, .query = *query });
}

void aggregator_write_metrics(const struct aggregator *aggregator, struct buffer *out)
{
	static const char shed[] = "samples_shed_total";

	metric(out, "windows_total", "Windows that have ended.", aggregator->windows);
	metric_heading(out, shed, "Samples that lost their stacks when slices were added up.");
	metric_labelled(out, shed, "from", "window", aggregator->window_budget.shed_samples);
	metric_labelled(out, shed, "from", "scrape", aggregator->scrapes_budget.shed_samples);
}
