#include "agent/aggregator.h"

#include "export/parts.h"
#include "format/html.h"
#include "format/metrics.h"
#include "format/pprof.h"
#include "profile/excerpt.h"

// How far back the page can look, and does by default.
#define PAGE_SECONDS 300

// Adds a slice if it has one, and otherwise answers a request.
struct task {
	struct job job;
	struct aggregator *aggregator;

	struct profile *slice;
	struct scrape_sums sums;
	bool ends_window;

	struct http_request *request;
	struct sum *sum;
	uint32_t page_seconds;
};

static bool is_older(struct list_link *link, uint64_t seconds)
{
	return LIST_ITEM(link, struct window_file, link)->closed_ns + seconds * NS_PER_SEC <
	       monotonic_ns();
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
	while (recent->files.first && is_older(recent->files.first, PAGE_SECONDS))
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

// Adds windows from the newest back, for as long as they fit.
static int write_page(struct aggregator *aggregator, struct sum *sum, uint32_t seconds,
		      struct buffer *out, struct error *err)
{
	if (aggregator->window.merger.sum)
		sum_add(sum, aggregator->window.merger.sum, aggregator->labels);
	for (struct list_link *link = aggregator->recent.files.last; link && !sum_is_full(sum);
	     link = link->previous) {
		const struct window_file *file = LIST_ITEM(link, struct window_file, link);
		AUTO_DESTROY(profile) struct profile *profile = NULL;

		if (sum->merger.sum && is_older(link, seconds ?: PAGE_SECONDS))
			break;
		if (!pprof_read(file->bytes, file->size, &profile, NULL))
			sum_add(sum, profile, aggregator->labels);
	}
	struct presentation page = { .sides[SIDE_AFTER] = { .profile = sum->merger.sum,
							    .name = aggregator->title } };

	return sum->merger.sum ? html_write(&page, out, err)
			       : error_say(err, -ENODATA, "there is no profile yet");
}

static void answer(struct aggregator *aggregator, const struct task *task)
{
	struct sum_budget page_budget = { .max_bytes = aggregator->scrapes_budget.max_bytes };
	struct http_request *request = task->request;
	AUTO_FREE struct sum *sum = task->sum;
	AUTO_BUFFER struct buffer body = { 0 };
	const char *type = "application/octet-stream";
	struct error err = { 0 };
	int ret = 0;

	if (request && request->is_page) {
		type = "text/html; charset=utf-8";
		sum->budget = &page_budget;
		ret = write_page(aggregator, sum, task->page_seconds, &body, &err);
	} else if (request) {
		ret = pprof_write(sum->merger.sum, &body, &err);
	}
	sum_free(sum);
	if (ret)
		request_refuse(request, REPLY_UNAVAILABLE, err.message);
	else if (request)
		request_answer(request, type, &body);
}

static void run_task(struct job *job)
{
	struct task *task = (struct task *)job;

	pthread_mutex_lock(&encode_lock);
	if (task->slice)
		add_slice(task->aggregator, task);
	else
		answer(task->aggregator, task);
	mem_give_back();
	pthread_mutex_unlock(&encode_lock);
}

static void free_task(struct job *job)
{
	free(job);
}

static void submit(struct aggregator *aggregator, struct task task)
{
	task.job = (struct job){ .run = run_task, .finish = free_task };
	task.aggregator = aggregator;
	job_thread_submit(aggregator->thread, mem_copy(&task, sizeof(task)));
}

void aggregator_add(struct aggregator *aggregator, struct profile *slice, struct scrape_sums sums,
		    bool ends_window)
{
	submit(aggregator,
	       (struct task){ .slice = slice, .sums = sums, .ends_window = ends_window });
}

void aggregator_answer(struct aggregator *aggregator, struct http_request *request, struct sum *sum,
		       uint32_t page_seconds)
{
	submit(aggregator,
	       (struct task){ .request = request, .sum = sum, .page_seconds = page_seconds });
}

void aggregator_write_metrics(const struct aggregator *aggregator, struct buffer *out)
{
	static const char shed[] = "samples_shed_total";

	metric(out, "windows_total", "Windows that have ended.", aggregator->windows);
	metric_heading(out, shed, "Samples that lost their stacks when slices were added up.");
	metric_labelled(out, shed, "from", "window", aggregator->window_budget.shed_samples);
	metric_labelled(out, shed, "from", "scrape", aggregator->scrapes_budget.shed_samples);
}
