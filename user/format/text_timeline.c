// The total over time, and the bursts.
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/text_page.h"
#include "profile/change.h"
#include "profile/moments.h"

#define USUAL_ROWS 30
#define MAX_ROWS 1000
#define BAR_COLUMNS 20

struct row {
	int64_t start_ms;
	int64_t end_ms;
	uint32_t leader;
	double leaders_value;
	double total;
};

// The least of 1, 2, 5, 10 ms and so on, or of the like steps of a clock, that gives at most so
// many rows.
static int64_t choose_step(const struct timeline *timeline, size_t rows)
{
	static const int64_t steps_ms[] = { 1,	   2,	   5,	   10,	   20,	    50,	    100,
					    200,   500,	   1000,   2000,   5000,    10000,  30000,
					    60000, 120000, 300000, 600000, 1800000, 3600000 };
	// The last millisecond of a timeline has only just begun.
	int64_t least_ms = MAX((timeline->end_ms - timeline->start_ms) * 49 / 50 / (int64_t)rows,
			       timeline->resolution_ms);

	for (size_t i = 0; i < ARRAY_LEN(steps_ms); i++) {
		if (steps_ms[i] >= least_ms)
			return steps_ms[i];
	}
	return (least_ms + 3599999) / 3600000 * 3600000;
}

static struct row make_row(const struct text_page *page, const struct moments *moments,
			   int64_t start_ms, int64_t end_ms)
{
	struct row row = { .start_ms = start_ms, .end_ms = end_ms };

	row.leader = moments_leader(page->view, moments, start_ms, end_ms, &row.leaders_value,
				    &row.total);
	return row;
}

// Perf's times count from boot, and give no date.
static bool has_date(const struct text_page *page)
{
	return page->view->sides[SIDE_AFTER].time_ns > 0;
}

static const char *clock_heading(const struct text_page *page)
{
	return has_date(page) ? "local time" : "clock";
}

static void print_clock(const struct text_page *page, int64_t time_ms)
{
	time_t seconds = (time_t)(time_ms / 1000);
	struct tm parts = { 0 };

	if (!has_date(page)) {
		print_format(page->out, " %-12.3f", (double)time_ms / 1000);
		return;
	}
	localtime_r(&seconds, &parts);
	print_format(page->out, " %02d:%02d:%02d.%03d", parts.tm_hour, parts.tm_min, parts.tm_sec,
		     (int)(time_ms % 1000));
}

static void print_offset(const struct text_page *page, int64_t offset_ms)
{
	AUTO_FREE char *text = mem_printf("+%.3fs", (double)offset_ms / 1000);

	print_format(page->out, " %12s", text);
}

static void print_total(const struct text_page *page, const struct row *row)
{
	print_format(page->out, " %*s ", page->value_columns,
		     page_quantity(page, llround(row->total)).text);
}

static void print_leader(const struct text_page *page, const struct row *row)
{
	if (row->total > 0)
		print_format(page->out, " %4.0f%% ", 100 * row->leaders_value / row->total);
	page_print_name(page, view_text(page->view, row->leader));
}

static void print_rows(const struct text_page *page, const struct timeline *timeline,
		       const struct moments *moments)
{
	int64_t step_ms = choose_step(timeline, MIN(page->shown->rows ?: USUAL_ROWS, MAX_ROWS));
	AUTO_VEC VEC(struct row) rows = { 0 };
	double highest = 0;

	for (int64_t at_ms = timeline->start_ms; at_ms < timeline->end_ms; at_ms += step_ms) {
		VEC_PUSH(&rows, make_row(page, moments, at_ms, at_ms + step_ms));
		highest = fmax(highest, VEC_LAST(&rows)->total);
	}
	print_format(page->out, " %-12s %12s %*s  %-*s %5s %s\n", clock_heading(page), "from",
		     page->value_columns, "total", BAR_COLUMNS, "", "self%", "leading function");
	VEC_FOREACH(row, &rows) {
		int filled = highest > 0 ? (int)ceil(BAR_COLUMNS * row->total / highest) : 0;

		print_clock(page, row->start_ms);
		print_offset(page, row->start_ms - page->shown->origin_ms);
		print_total(page, row);
		print_format(page->out, " %-*.*s", filled ? BAR_COLUMNS : 0, filled,
			     "####################");
		print_leader(page, row);
	}
}

static void print_bursts(const struct text_page *page, const struct timeline *timeline,
			 const struct moments *moments)
{
	struct burst bursts[MAX_BURSTS];
	size_t count = moments_find_bursts(page->view, moments,
					   timeline->end_ms - timeline->start_ms, bursts);

	if (!count) {
		print_text(page->out, "\nNo burst stands out from sampling noise.\n");
		return;
	}
	print_format(page->out,
		     "\nBursts. --since and --until cut one out.\n\n %-12s %12s %12s %*s  %5s %s\n",
		     clock_heading(page), "since", "until", page->value_columns, "total", "self%",
		     "leading function");
	for (size_t i = 0; i < count; i++) {
		struct row row = make_row(page, moments, bursts[i].start_ms, bursts[i].end_ms);

		// Another function may have run more then, as it does at all times.
		if (bursts[i].leaf) {
			row.leader = bursts[i].leaf;
			row.leaders_value = bursts[i].value;
		}
		print_clock(page, row.start_ms);
		print_offset(page, row.start_ms - page->shown->origin_ms);
		print_offset(page, row.end_ms - page->shown->origin_ms);
		print_total(page, &row);
		print_leader(page, &row);
	}
}

int text_timeline_print(const struct text_page *page, struct error *err)
{
	const struct profile *profile = page->shown->sides[SIDE_AFTER].profile;
	const struct timeline *timeline = &profile->timeline;
	AUTO_VEC struct moments moments = { 0 };

	if (!timeline_exists(timeline)) {
		error_say(err, -ENODATA, "the profile does not say when its samples were taken");
		return error_remedy(
			err, -ENODATA,
			"`sonde record` and `sonde agent` keep that, unless given --no-timeline.");
	}
	moments_make(page->view, profile, &moments);
	print_rows(page, timeline, &moments);
	if (timeline->resolution_ms > 1)
		print_format(page->out, "\nTimes may be off by up to %s.\n",
			     quantity_of(timeline->resolution_ms, "milliseconds").text);
	if (change_ticks_per_value(page->view, SIDE_AFTER) > 0)
		print_bursts(page, timeline, &moments);
	return 0;
}
