#include "agent/pages.h"

#include <poll.h>

#include "agent/range_sum.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "export/parts.h"
#include "format/html.h"
#include "format/print.h"
#include "format/quantity.h"

#define DEFAULT_SECONDS 300
// The first window of a range, and the last, may differ from what was asked by this much
// unremarked.
#define SLACK_MS 1000

struct page_job {
	struct job job;
	struct pages *pages;
	struct http_request *request;
	struct query query;
	struct kept_windows kept;
	struct range_sum sums[SIDE_COUNT];
	struct page_store store;
};

static void explain(const struct range_sum *sum, struct buffer *note)
{
	const struct profile *profile = sum->merger.sum;

	if (sum->stride > 1)
		print_format(note, "This is an estimate from one window in %zu. ", sum->stride);
	if (sum->least_weight && !profile->default_sample_type)
		print_format(note,
			     "To fit the agent's memory, one sample stands for up to %s, so "
			     "smaller values are rough. ",
			     quantity_of((int64_t)sum->least_weight, "nanoseconds").text);
	else if (sum->least_weight)
		print_text(note, "To fit the agent's memory, samples were thinned, so small values "
				 "are rough. ");
	if (sum->unreadable)
		print_format(note,
			     "%zu of %zu windows are left out: they are damaged, gone, or measure "
			     "something else. ",
			     sum->unreadable, sum->windows);
}

static void explain_shortfall(const struct page_job *job, const struct timeline *timeline,
			      struct time_range asked, struct buffer *note)
{
	if (asked.since_ms != INT64_MIN && timeline->start_ms > asked.since_ms + SLACK_MS)
		print_format(note,
			     "The agent has nothing from the first %s that were asked for%s. ",
			     quantity_of(timeline->start_ms - asked.since_ms, "milliseconds").text,
			     job->pages->folder ? "" : "; with --dir it keeps more");
	if (asked.until_ms != INT64_MAX && timeline->end_ms < asked.until_ms - SLACK_MS)
		print_format(note, "The agent has nothing from the last %s that were asked for. ",
			     quantity_of(asked.until_ms - timeline->end_ms, "milliseconds").text);
}

static int sum_side(struct page_job *job, enum side side, struct time_range range,
		    struct presentation *shown, struct buffer *note, struct error *err)
{
	struct range_sum *sum = &job->sums[side];

	*sum = (struct range_sum){ &job->query.filter,
				   job->pages->max_bytes / (job->query.compares ? 2 : 1),
				   .is_given_up = &job->pages->is_stopping };
	int ret = range_sum_make(sum, &job->kept, range, err);
	const struct profile *profile = sum->merger.sum;

	if (!profile)
		return ret;
	shown->sides[side] = (struct presented){
		profile, .name = job->pages->title,
		.thinned_to =
			MAX((double)sum->least_weight,
			    sum->stride > 1 ? (double)sum->stride * (double)profile->period : 0)
	};
	job->store.is_reduced |=
		sum->stride > 1 || sum->least_weight || profile->timeline.grid_ms > 1;
	if (job->query.compares && (sum->stride > 1 || sum->least_weight || sum->unreadable))
		print_text(note, side == SIDE_AFTER ? "After: " : "Before: ");
	explain(sum, note);
	return 0;
}

static int write_page(struct page_job *job, struct buffer *out, struct error *err)
{
	const struct query *query = &job->query;
	// Whoever may see the page need not be allowed to read the host's files.
	struct presentation shown = { .compares_ranges = query->compares,
				      .has_no_source = true,
				      .store = &job->store };
	struct time_range range = query->ranges[SIDE_AFTER];
	bool is_asked = query->seconds || range.since_ms != INT64_MIN;
	AUTO_BUFFER struct buffer note = { 0 };
	int ret = kept_windows_list(&job->kept, job->pages->folder, err);

	if (ret)
		return ret;
	if (range.since_ms == INT64_MIN)
		range.since_ms = MIN(range.until_ms, job->query.now_ms) -
				 1000LL * (query->seconds ?: DEFAULT_SECONDS);
	ret = sum_side(job, SIDE_AFTER, range, &shown, &note, err);
	if (!ret && query->compares)
		ret = sum_side(job, SIDE_BEFORE, query->ranges[SIDE_BEFORE], &shown, &note, err);
	if (ret)
		return ret;
	if (is_asked && shown.sides[SIDE_AFTER].profile)
		explain_shortfall(job, &shown.sides[SIDE_AFTER].profile->timeline, range, &note);
	kept_windows_survey(&job->kept, &job->store);
	buffer_put_string(&note, job->store.is_reduced ? "A shorter range has more detail." : "");
	job->store.note = (const char *)note.items;
	pthread_mutex_lock(&encode_lock);
	ret = html_write(&shown, out, err);
	pthread_mutex_unlock(&encode_lock);
	return ret;
}

static void run(struct job *base)
{
	struct page_job *job = (struct page_job *)base;
	AUTO_BUFFER struct buffer body = { 0 };
	struct error err = { 0 };
	int ret = job->pages->is_stopping ? 0 : write_page(job, &body, &err);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		range_sum_free(&job->sums[side]);
	kept_windows_free(&job->kept);
	mem_give_back();
	// A sum that was given up is not whole.
	if (job->pages->is_stopping)
		request_refuse(job->request, REPLY_UNAVAILABLE, STOPPING);
	else if (ret)
		request_fail(job->request,
			     ret == -ENODATA && *err.remedy ? REPLY_NOT_FOUND : REPLY_UNAVAILABLE,
			     &err);
	else
		request_answer(job->request, "text/html; charset=utf-8", &body);
}

static void finish(struct job *base)
{
	filter_free(&((struct page_job *)base)->query.filter);
	free(base);
}

void pages_answer(struct pages *pages, struct http_request *request, struct query *query,
		  struct window_queue *windows)
{
	struct page_job *job = NEW(struct page_job);

	job->job = (struct job){ .run = run, .finish = finish };
	job->pages = pages;
	job->request = request;
	job->query = *query;
	job->kept.in_memory = *windows;
	job_thread_submit(pages->thread, &job->job);
}

int pages_create(const char *folder, char *title, size_t max_bytes, struct pages **out,
		 struct error *err)
{
	*out = NEW(struct pages);
	(*out)->folder = folder;
	(*out)->title = title;
	(*out)->max_bytes = max_bytes;
	return job_thread_create(&(*out)->thread, err);
}

bool pages_finish(struct pages *pages, uint64_t deadline_ns)
{
	if (!pages)
		return true;
	pages->is_stopping = true;
	while (pages->thread && job_thread_pending(pages->thread)) {
		if (monotonic_ns() >= deadline_ns)
			return false;
		poll(&(struct pollfd){ job_thread_fd(pages->thread), POLLIN, 0 }, 1,
		     poll_timeout_ms(deadline_ns));
		job_thread_collect(pages->thread);
	}
	job_thread_destroy(pages->thread);
	free(pages->title);
	free(pages);
	return true;
}
