#include "agent/schedule.h"

#include "base/numbers.h"

#define MAX_SCRAPES 16
#define MAX_PAGES 4
#define DEFAULT_SCRAPE_SECONDS 30
// Requests that come within this time share a cut, so that no client sets the pace of cuts.
#define CUT_SPACING_NS (50 * NS_PER_MS)
#define NAME_EARLY_NS NS_PER_SEC
// How long a slice may wait for names. Parca gives up 3 s after a scrape's end.
#define SCRAPE_NAMING_NS (1500 * NS_PER_MS)
#define WINDOW_NAMING_NS (30 * NS_PER_SEC)
#define STOP_NAMING_NS (3 * NS_PER_SEC)
// While the aggregator has this many jobs, scrapes are refused.
#define MAX_PENDING (2 * MAX_SCRAPES + 8)
// While it has this many, the window is not cut, and grows longer.
#define MAX_PENDING_SLICES 4

// Has the aggregator answer the scrape, or refuses it for the reason `refusal`. The last scrape
// takes its place in the list.
static void end_scrape(struct schedule *schedule, struct scrape *scrape, const char *refusal)
{
	if (refusal)
		request_refuse(TAKE(scrape->request), REPLY_UNAVAILABLE, refusal);
	if (scrape->sum)
		aggregator_answer(schedule->aggregator, scrape->request, scrape->sum);
	else if (scrape->request)
		aggregator_page(schedule->aggregator, scrape->request, &scrape->query);
	else
		filter_free(&scrape->query.filter);
	*scrape = *VEC_LAST(&schedule->scrapes);
	schedule->scrapes.count--;
}

static bool has_place(const struct schedule *schedule, bool is_page)
{
	size_t count = is_page ? job_thread_pending(schedule->aggregator->pages->thread) : 0;

	VEC_FOREACH(scrape, &schedule->scrapes)
		count += scrape->request->is_page == is_page;
	return count < (is_page ? MAX_PAGES : MAX_SCRAPES);
}

static size_t pending_jobs(const struct schedule *schedule)
{
	return job_thread_pending(schedule->aggregator->thread);
}

static void drop_abandoned(struct schedule *schedule)
{
	for (size_t i = schedule->scrapes.count; i--;) {
		if (request_is_abandoned(schedule->scrapes.items[i].request))
			end_scrape(schedule, &schedule->scrapes.items[i], "the client had hung up");
	}
}

void schedule_add_scrape(struct schedule *schedule, struct http_request *request,
			 struct query *query)
{
	bool is_page = request->is_page;
	uint64_t seconds = is_page ? 0 : query->seconds ?: DEFAULT_SCRAPE_SECONDS;
	struct sum sum = { &schedule->aggregator->scrapes_budget, .filter = query->filter };

	// A client that has shut down only its sending side also looks abandoned, so this is a last
	// resort.
	if (!has_place(schedule, is_page))
		drop_abandoned(schedule);
	if (!schedule->is_stopped && has_place(schedule, is_page) &&
	    pending_jobs(schedule) < (is_page ? 2 * MAX_PAGES : MAX_PENDING)) {
		struct scrape scrape = { request, .duration_ns = seconds * NS_PER_SEC };

		if (is_page)
			scrape.query = *query;
		else
			scrape.sum = mem_copy(&sum, sizeof(sum));
		VEC_PUSH(&schedule->scrapes, scrape);
		return;
	}
	filter_free(&query->filter);
	request_refuse(request, REPLY_UNAVAILABLE,
		       schedule->is_stopped
			       ? STOPPING
			       : "too many requests like this one are under way. Try again.");
}

static uint64_t next_cut_ns(const struct schedule *schedule)
{
	uint64_t next_ns = pending_jobs(schedule) >= MAX_PENDING_SLICES ? NO_DEADLINE
									: schedule->window_end_ns;

	VEC_FOREACH(scrape, &schedule->scrapes) {
		if (!scrape->end_slice)
			next_ns = MIN(next_ns,
				      scrape->end_ns ?: schedule->last_cut_ns + CUT_SPACING_NS);
	}
	return schedule->is_stopped ? NO_DEADLINE : next_ns;
}

static bool is_scraping(const struct schedule *schedule)
{
	VEC_FOREACH(scrape, &schedule->scrapes) {
		if (scrape->end_ns && !scrape->end_slice)
			return true;
	}
	return false;
}

uint64_t schedule_deadline_ns(const struct schedule *schedule)
{
	uint64_t deadline_ns = next_cut_ns(schedule);

	if (schedule->slices.count)
		deadline_ns = MIN(deadline_ns, schedule->slices.items[0].force_ns);
	return is_scraping(schedule) ? MIN(deadline_ns, schedule->name_early_ns) : deadline_ns;
}

// Begins and ends the scrapes that are due at a cut. Returns whether any has ended.
static bool mark_scrapes(struct schedule *schedule, uint64_t now_ns)
{
	uint64_t slice = schedule->slices_done + schedule->slices.count;
	bool any_ends = false;

	VEC_FOREACH(scrape, &schedule->scrapes) {
		if (!scrape->end_ns) {
			scrape->end_ns = now_ns + scrape->duration_ns;
			scrape->first_slice = slice + (scrape->duration_ns > 0);
		}
		if (!scrape->end_slice && (now_ns >= scrape->end_ns || schedule->is_stopped)) {
			scrape->end_slice = slice + 1;
			any_ends = true;
		}
	}
	return any_ends;
}

static void add_slice(struct schedule *schedule, struct slice added)
{
	// The capture finishes slices in order, so the earlier ones must be forced by this one's
	// deadline.
	VEC_FOREACH(slice, &schedule->slices)
		slice->force_ns = MIN(slice->force_ns, added.force_ns);
	VEC_PUSH(&schedule->slices, added);
}

// The capture reads the clock for a cut itself. Timing a scrape from after the cut keeps its
// profile from being shorter than was asked for.
static void start_scrapes(struct schedule *schedule)
{
	VEC_FOREACH(scrape, &schedule->scrapes) {
		if (scrape->first_slice == schedule->slices_done + schedule->slices.count)
			scrape->end_ns = monotonic_ns() + scrape->duration_ns;
	}
}

static int cut(struct schedule *schedule, struct error *err)
{
	uint64_t now_ns = monotonic_ns();
	bool ends_window = now_ns >= schedule->window_end_ns;
	bool ends_scrape = mark_scrapes(schedule, now_ns);

	add_slice(schedule,
		  (struct slice){ now_ns + (ends_scrape ? SCRAPE_NAMING_NS : WINDOW_NAMING_NS),
				  ends_window });
	if (ends_window)
		schedule->window_end_ns += schedule->interval_ns;
	// After a stall one window is long, rather than several short.
	if (ends_window && schedule->window_end_ns < now_ns + schedule->interval_ns / 2)
		schedule->window_end_ns = now_ns + schedule->interval_ns;
	schedule->last_cut_ns = now_ns;
	schedule->name_early_ns = now_ns + NAME_EARLY_NS;
	int ret = capture_cut(schedule->capture, err);

	start_scrapes(schedule);
	return ret;
}

static void aggregate(struct schedule *schedule, struct capture_result *result)
{
	struct slice *slices = schedule->slices.items;
	struct scrape_sums sums = { 0 };

	stats_add(&schedule->stats, result);
	VEC_FOREACH(scrape, &schedule->scrapes) {
		if (scrape->end_ns && !scrape->request->is_page &&
		    scrape->first_slice <= schedule->slices_done)
			VEC_PUSH(&sums, scrape->sum);
	}
	aggregator_add(schedule->aggregator, TAKE(result->profile), sums, slices->ends_window);
	capture_result_destroy(result);
	memmove(slices, slices + 1, --schedule->slices.count * sizeof(*slices));
	schedule->slices_done++;
	for (size_t i = schedule->scrapes.count; i--;) {
		if (schedule->scrapes.items[i].end_slice == schedule->slices_done)
			end_scrape(schedule, &schedule->scrapes.items[i], NULL);
	}
}

static struct capture_result *next_result(struct schedule *schedule)
{
	if (!schedule->slices.count)
		return NULL;
	if (monotonic_ns() >= schedule->slices.items[0].force_ns) {
		if (schedule->is_stopped && schedule->slices.count == 1)
			capture_hurry(schedule->capture);
		capture_force_result(schedule->capture);
	}
	return capture_take_result(schedule->capture);
}

int schedule_serve(struct schedule *schedule, struct error *err)
{
	int ret = monotonic_ns() >= next_cut_ns(schedule) ? cut(schedule, err) : 0;

	if (is_scraping(schedule) && monotonic_ns() >= schedule->name_early_ns) {
		capture_name_early(schedule->capture);
		schedule->name_early_ns = monotonic_ns() + NAME_EARLY_NS;
	}
	for (struct capture_result *result; (result = next_result(schedule));)
		aggregate(schedule, result);
	return ret;
}

int schedule_stop(struct schedule *schedule, struct error *err)
{
	uint64_t now_ns = monotonic_ns();

	if (schedule->is_stopped)
		return 0;
	schedule->is_stopped = true;
	for (size_t i = schedule->scrapes.count; i--;) {
		if (!schedule->scrapes.items[i].end_ns)
			end_scrape(schedule, &schedule->scrapes.items[i], STOPPING);
	}
	mark_scrapes(schedule, now_ns);
	add_slice(schedule, (struct slice){ now_ns + STOP_NAMING_NS, .ends_window = true });
	return capture_stop(schedule->capture, err);
}

bool schedule_is_done(const struct schedule *schedule)
{
	return schedule->is_stopped && !schedule->slices.count && !pending_jobs(schedule);
}
