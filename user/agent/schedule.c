#include "agent/schedule.h"

#include "base/numbers.h"

#define DEFAULT_SCRAPE_SECONDS 30
// Requests that come within this time share a cut, so that no client sets the pace of cuts.
#define CUT_SPACING_NS (50 * NS_PER_MS)
#define NAME_EARLY_NS NS_PER_SEC
// How long a slice may wait for names. Parca gives up 3 s after a scrape's end.
#define SCRAPE_PATIENCE_NS (1500 * NS_PER_MS)
#define WINDOW_PATIENCE_NS (30 * NS_PER_SEC)
#define STOP_PATIENCE_NS (3 * NS_PER_SEC)
// While the assembler is this far behind, the window grows longer and requests are refused.
#define MAX_PENDING (2 * MAX_SCRAPES + 8)
#define MAX_PENDING_SLICES 4

void schedule_start(struct schedule *schedule, struct capture *capture, struct assembler *assembler,
		    uint64_t interval_ns)
{
	*schedule = (struct schedule){ .capture = capture,
				       .assembler = assembler,
				       .interval_ns = interval_ns,
				       .window_end_ns = monotonic_ns() + interval_ns };
}

void schedule_free(struct schedule *schedule)
{
	VEC_FREE(&schedule->bookings);
	VEC_FREE(&schedule->slices);
}

// The last booking takes its place.
static void remove_booking(struct schedule *schedule, struct booking *booking)
{
	*booking = *VEC_LAST(&schedule->bookings);
	schedule->bookings.count--;
}

static void drop_abandoned(struct schedule *schedule)
{
	for (size_t i = schedule->bookings.count; i--;) {
		struct booking *booking = &schedule->bookings.items[i];

		if (!request_is_abandoned(booking->request))
			continue;
		if (booking->order)
			assembler_close(schedule->assembler, booking->order, NULL);
		request_refuse(booking->request, REPLY_UNAVAILABLE, "the client had hung up");
		remove_booking(schedule, booking);
	}
}

static bool has_place(const struct schedule *schedule, enum request_kind kind)
{
	size_t count = 0;

	VEC_FOREACH(booking, &schedule->bookings)
		count += booking->request->kind == kind;
	return count < (kind == REQUEST_PAGE ? MAX_PAGES : MAX_SCRAPES);
}

static bool is_behind(const struct schedule *schedule)
{
	return assembler_pending(schedule->assembler) >= MAX_PENDING_SLICES;
}

void schedule_book(struct schedule *schedule, struct request *request)
{
	bool is_page = request->kind == REQUEST_PAGE;
	uint64_t seconds = is_page ? 0 : request->query.seconds ?: DEFAULT_SCRAPE_SECONDS;

	// A client that closes only its own half looks the same, so this is a last resort.
	if (!has_place(schedule, request->kind))
		drop_abandoned(schedule);
	if (schedule->is_stopped)
		request_refuse(request, REPLY_UNAVAILABLE, "the agent is stopping");
	else if (!has_place(schedule, request->kind) ||
		 assembler_pending(schedule->assembler) >= (is_page ? 2 * MAX_PAGES : MAX_PENDING))
		request_refuse(request, REPLY_UNAVAILABLE,
			       "too many requests like this one are under way. Try again.");
	else
		VEC_PUSH(&schedule->bookings, { request, .duration_ns = seconds * NS_PER_SEC });
}

static uint64_t next_cut_ns(const struct schedule *schedule)
{
	uint64_t next_ns = is_behind(schedule) ? NO_DEADLINE : schedule->window_end_ns;

	VEC_FOREACH(booking, &schedule->bookings) {
		if (!booking->end_slice)
			next_ns = MIN(next_ns,
				      booking->end_ns ?: schedule->last_cut_ns + CUT_SPACING_NS);
	}
	return schedule->is_stopped ? NO_DEADLINE : next_ns;
}

static bool is_scraping(const struct schedule *schedule)
{
	VEC_FOREACH(booking, &schedule->bookings) {
		if (booking->end_ns && !booking->end_slice)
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

// Returns whether any ends with the slice that is being cut.
static bool mark_bookings(struct schedule *schedule, uint64_t now_ns)
{
	uint64_t slice = schedule->slices_in + schedule->slices.count;
	bool any_ends = false;

	VEC_FOREACH(booking, &schedule->bookings) {
		if (!booking->end_ns) {
			booking->end_ns = now_ns + booking->duration_ns;
			booking->first_slice = slice + (booking->duration_ns > 0);
		}
		if (!booking->end_slice && (now_ns >= booking->end_ns || schedule->is_stopped)) {
			booking->end_slice = slice + 1;
			any_ends = true;
		}
	}
	return any_ends;
}

static void add_slice(struct schedule *schedule, struct slice added)
{
	// Slices come in order, so none may keep a later one waiting.
	VEC_FOREACH(slice, &schedule->slices)
		slice->force_ns = MIN(slice->force_ns, added.force_ns);
	VEC_PUSH(&schedule->slices, added);
}

// The capture takes the moment of a cut itself, so a scrape's time runs from just after it.
static void start_scrapes(struct schedule *schedule)
{
	VEC_FOREACH(booking, &schedule->bookings) {
		if (booking->first_slice == schedule->slices_in + schedule->slices.count)
			booking->end_ns = monotonic_ns() + booking->duration_ns;
	}
}

static int cut(struct schedule *schedule, struct error *err)
{
	uint64_t now_ns = monotonic_ns();
	bool ends_window = now_ns >= schedule->window_end_ns;
	bool ends_scrape = mark_bookings(schedule, now_ns);

	add_slice(schedule,
		  (struct slice){ now_ns + (ends_scrape ? SCRAPE_PATIENCE_NS : WINDOW_PATIENCE_NS),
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

static void hand_on(struct schedule *schedule, struct capture_result *result)
{
	struct slice *slices = schedule->slices.items;

	account_add(&schedule->account, result);
	VEC_FOREACH(booking, &schedule->bookings) {
		if (booking->end_ns && booking->first_slice == schedule->slices_in)
			booking->order = assembler_open(schedule->assembler, booking->request);
	}
	assembler_add(schedule->assembler, TAKE(result->profile), slices->ends_window);
	capture_result_destroy(result);
	memmove(slices, slices + 1, --schedule->slices.count * sizeof(*slices));
	schedule->slices_in++;
	for (size_t i = schedule->bookings.count; i--;) {
		struct booking *booking = &schedule->bookings.items[i];

		if (booking->end_slice == schedule->slices_in) {
			assembler_close(schedule->assembler, booking->order, booking->request);
			remove_booking(schedule, booking);
		}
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
		hand_on(schedule, result);
	return ret;
}

int schedule_stop(struct schedule *schedule, struct error *err)
{
	uint64_t now_ns = monotonic_ns();

	if (schedule->is_stopped)
		return 0;
	schedule->is_stopped = true;
	for (size_t i = schedule->bookings.count; i--;) {
		struct booking *booking = &schedule->bookings.items[i];

		if (!booking->end_ns) {
			request_refuse(booking->request, REPLY_UNAVAILABLE,
				       "the agent is stopping");
			remove_booking(schedule, booking);
		}
	}
	mark_bookings(schedule, now_ns);
	add_slice(schedule, (struct slice){ now_ns + STOP_PATIENCE_NS, .ends_window = true });
	return capture_stop(schedule->capture, err);
}

bool schedule_is_done(const struct schedule *schedule)
{
	return schedule->is_stopped && !schedule->slices.count &&
	       !assembler_pending(schedule->assembler);
}
