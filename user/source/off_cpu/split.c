#include "source/off_cpu/split.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"
#include "source/off_cpu/cause.h"

#define RUNNING CAUSE_COUNT
#define ROW_COUNT (2 * (RUNNING + 1))
#define MAX_NAME_CHARACTERS 60
// A row with less of all the time is left out.
#define NOTABLE_SHARE 0.0005

static const char *const row_titles[RUNNING + 1] = {
	[RUNNING] = "on the CPU",
	[CAUSE_LOCK] = "on locks",
	[CAUSE_DISK] = "on disk",
	[CAUSE_NETWORK] = "on the network",
	[CAUSE_PIPE] = "on pipes",
	[CAUSE_PAGE] = "on pages of memory",
	[CAUSE_CPU] = "runnable or throttled",
	[CAUSE_OTHER] = "in other waits",
	[CAUSE_SLEEP] = "asleep",
	[CAUSE_POLL] = "waiting for events",
	[CAUSE_CHILD] = "waiting for children",
};

// Time by a string of the profile, and the string that has the most.
struct ranking {
	struct hashmap times_ns;
	uint32_t first;
};

struct row {
	uint32_t cause;
	bool is_idle;
	uint64_t time_ns;
	struct ranking places;
	struct ranking wakers;
};

static uint64_t time_of(const struct ranking *ranking, uint32_t name)
{
	return (uintptr_t)hashmap_get(&ranking->times_ns, name);
}

static void rank(struct ranking *ranking, uint32_t name, uint64_t time_ns)
{
	hashmap_put(&ranking->times_ns, name,
		    (void *)(uintptr_t)(time_of(ranking, name) + time_ns));
	if (time_of(ranking, name) > time_of(ranking, ranking->first))
		ranking->first = name;
}

// The innermost function that is the program's own, or 0.
static uint32_t place_of(const struct profile *profile, uint32_t stack)
{
	uint32_t place = 0;
	size_t depth;
	size_t count;
	AUTO_FREE uint32_t *locations = profile_stack(profile, stack, &depth);

	for (const uint32_t *index = locations; depth--; index++) {
		const struct profile_location *location = &profile->locations.items[*index];
		const struct profile_line *lines = profile_lines(profile, *index, &count);

		// What came before a marker was the waker's stack.
		if (location->mapping == NO_MAPPING)
			place = depth ? 0 : place;
		else if (!place && count && !(location->address >> 63) &&
			 !path_is_system_library(profile_string(
				 profile, profile->mappings.items[location->mapping].path)))
			place = profile_function(profile, lines[count - 1].function)->name;
	}
	return place;
}

static void add_sample(const struct profile *profile, uint32_t index, uint64_t time_ns,
		       struct row *rows)
{
	const struct profile_sample *sample = profile_sample(profile, index);
	const char *wait = label_text(profile, sample->labels, LABEL_WAIT);
	const char *waker = label_text(profile, sample->labels, LABEL_WAKER);
	bool is_idle = *label_text(profile, sample->labels, LABEL_IDLE);
	uint32_t cause = 0;
	uint32_t name = 0;

	while (cause < RUNNING && strcmp(wait, cause_name(cause)) != 0)
		cause++;
	// A lost sample has no labels.
	if (!*label_text(profile, sample->labels, "state"))
		cause = CAUSE_OTHER;
	struct row *row = &rows[2 * cause + is_idle];

	row->cause = cause;
	row->is_idle = is_idle;
	row->time_ns += time_ns;
	rank(&row->places, place_of(profile, sample->stack), time_ns);
	pool_find(&profile->strings, waker, strlen(waker), &name);
	rank(&row->wakers, name, time_ns);
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *left = a;
	const struct row *right = b;

	return COMPARE(left->is_idle, right->is_idle) ?: COMPARE(right->time_ns, left->time_ns);
}

static void print_row(const struct profile *profile, const struct row *row, uint64_t busy_ns)
{
	AUTO_FREE char *share = row->is_idle ? mem_strdup("idle")
					     : mem_printf("%.1f%%", percent(row->time_ns, busy_ns));
	AUTO_FREE char *place = mem_strdup(profile_string(profile, row->places.first));
	const char *waker = profile_string(profile, row->wakers.first);
	const char *title = row->is_idle && !cause_is_idle(row->cause, false)
				    ? "never woke"
				    : row_titles[row->cause];

	text_shorten(place, MAX_NAME_CHARACTERS);
	log_note("%7s %9.3f s  %-*s%s%s%s%s", share, (double)row->time_ns / NS_PER_SEC,
		 *place || *waker ? 22 : 0, title, *place ? " most in " : "", place,
		 !*waker  ? ""
		 : *place ? ", woken by "
			  : " woken by ",
		 waker);
}

void split_print(const struct profile *profile, size_t type)
{
	struct row rows[ROW_COUNT] = { 0 };
	uint64_t total_ns = (uint64_t)profile_total(profile, type);
	uint64_t idle_ns = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		if (profile_values(profile, i)[type])
			add_sample(profile, i, (uint64_t)profile_values(profile, i)[type], rows);
	}
	qsort(rows, ROW_COUNT, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < ROW_COUNT; i++)
		idle_ns += rows[i].is_idle ? rows[i].time_ns : 0;
	log_note("%s", "");
	log_note("Over all threads: %.3f s, and %.3f s idle, which the shares leave out",
		 (double)(total_ns - idle_ns) / NS_PER_SEC, (double)idle_ns / NS_PER_SEC);
	for (struct row *row = rows; row < rows + ROW_COUNT; row++) {
		if ((double)row->time_ns >
		    NOTABLE_SHARE * (double)(row->is_idle ? total_ns : total_ns - idle_ns))
			print_row(profile, row, total_ns - idle_ns);
		hashmap_free(&row->places.times_ns);
		hashmap_free(&row->wakers.times_ns);
	}
}

void split_print_off_cpu(const struct profile *profile, size_t type)
{
	double seconds[2] = { 0 };

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		const char *state =
			label_text(profile, profile_sample(profile, i)->labels, "state");

		seconds[!strcmp(state, "preempted")] +=
			(double)profile_values(profile, i)[type] / NS_PER_SEC;
	}
	log_note("Time off the CPU, over all threads: %.3f s blocked, %.3f s preempted", seconds[0],
		 seconds[1]);
	split_print(profile, type);
}
