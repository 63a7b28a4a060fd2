#include "agent/sender.h"

#include <errno.h>

#define LONGEST_RETRY_PAUSE_NS (30 * NS_PER_SEC)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SEC)
// The fault may then be the window's, so the later ones get their turn.
#define FAILURES_TO_DEFER 4
// After a deferred window was tried in vain. There may be thousands, and each has to be decoded.
#define DEFERRED_INTERVAL_NS NS_PER_SEC

// The parts that go into one request.
struct batch {
	struct push_part **items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

static uint64_t now_ns(const struct sender *sender)
{
	return sender->options.now_ns(sender->options.context);
}

static void free_window(struct taken_window *window)
{
	VEC_FREE(&window->bytes);
	push_parts_free(&window->parts);
	VEC_FREE(&window->deferral.throttled_series);
	*window = (struct taken_window){ 0 };
}

static void end_window(struct sender *sender, enum fate fate)
{
	free_window(&sender->window);
	spool_remove_taken(sender->options.spool);
	sender->fates[fate]++;
}

static void drop_damaged_window(struct sender *sender, int code, struct error *err)
{
	error_wrap(err, code, "a window in %s is dropped", sender->options.spool_path);
	error_remedy(err, code, "Check that disk.");
	complain(&sender->damaged, err);
	end_window(sender, FATE_DAMAGED);
}

// The spool gets only the parts that are not done, so that none is sent again after a restart.
static void defer_window(struct sender *sender)
{
	struct taken_window *window = &sender->window;
	AUTO_BUFFER struct buffer rest = { 0 };
	struct error err = { 0 };

	if (window->done_count) {
		heavy_work_begin(sender->options.heavy_work);
		int ret = push_parts_write_rest(&window->parts, &window->bytes, &rest, &err);

		heavy_work_end(sender->options.heavy_work);
		if (ret) {
			drop_damaged_window(sender, ret, &err);
			return;
		}
	} else if (window->was_deferred) {
		sender->next_deferred_ns = now_ns(sender) + DEFERRED_INTERVAL_NS;
	}
	spool_defer_taken(sender->options.spool, window->done_count ? &rest : &window->bytes,
			  window->done_count, &window->deferral);
	free_window(window);
}

// All that is left of the window is throttled.
static void defer_throttled_window(struct sender *sender)
{
	VEC_FOREACH(part, &sender->window.parts) {
		if (!part->is_done)
			VEC_PUSH(&sender->window.deferral.throttled_series, part->series);
	}
	defer_window(sender);
}

static uint64_t due_time_ns(const struct sender *sender, const struct deferral *deferral)
{
	uint64_t series_ns = deferral->throttled_series.count ? NO_DEADLINE : 0;

	VEC_FOREACH(series, &deferral->throttled_series)
		series_ns = MIN(series_ns, throttle_retry_ns(&sender->throttle, *series));
	return MAX(series_ns, deferral->pause.until_ns);
}

// The oldest whose pause is over. If there is none, `*next_ns` is when there will be one.
static struct deferred_window *find_due_window(const struct sender *sender, uint64_t *next_ns)
{
	uint64_t time_ns = now_ns(sender);

	VEC_FOREACH(window, &sender->options.spool->deferred) {
		uint64_t due_ns =
			MAX(due_time_ns(sender, &window->deferral), sender->next_deferred_ns);

		if (due_ns <= time_ns)
			return window;
		*next_ns = MIN(*next_ns, due_ns);
	}
	return NULL;
}

// Returns as sender_step() does.
static uint64_t take_window(struct sender *sender)
{
	const struct sender_options *options = &sender->options;
	struct taken_window *window = &sender->window;
	struct error err = { 0 };
	int ret = spool_take(options->spool, &window->bytes, &err);

	if (ret == -ENODATA) {
		uint64_t next_ns = NO_DEADLINE;
		struct deferred_window *due = find_due_window(sender, &next_ns);

		if (!due)
			return next_ns;
		window->was_deferred = true;
		window->deferral.pause = due->deferral.pause;
		window->deferral.was_rejected = due->deferral.was_rejected;
		ret = spool_take_deferred(options->spool, due, &window->bytes, &err);
	}
	if (ret == -EAGAIN) {
		free_window(window);
		return NO_DEADLINE;
	}
	if (!ret) {
		heavy_work_begin(options->heavy_work);
		ret = push_parts_make(&window->parts, window->bytes.items, window->bytes.count,
				      options->labels, &err);
		heavy_work_end(options->heavy_work);
	}
	if (ret)
		drop_damaged_window(sender, ret, &err);
	else if (!window->parts.count)
		end_window(sender, FATE_EMPTY);
	return 0;
}

// The parts that may share a request go first, and then the others one by one.
static void choose_batch(struct sender *sender, struct batch *batch)
{
	uint64_t time_ns = now_ns(sender);
	struct push_part *alone = NULL;
	size_t bytes = 0;

	VEC_FOREACH(part, &sender->window.parts) {
		if (part->is_done || part->is_throttled ||
		    time_ns < throttle_retry_ns(&sender->throttle, part->series))
			continue;
		if (sender->window.is_too_large ||
		    !throttle_may_share_request(&sender->throttle, part->series, time_ns)) {
			alone = alone ?: part;
			continue;
		}
		bytes += part->pprof_bytes;
		if (batch->count && bytes > PUSH_MAX_BYTES)
			break;
		VEC_PUSH(batch, part);
	}
	if (!batch->count && alone)
		VEC_PUSH(batch, alone);
}

static enum answer classify(long status)
{
	if (!status || status == 408)
		return ANSWER_NONE;
	if (status == 429)
		return ANSWER_THROTTLED;
	if (status >= 500)
		return ANSWER_SERVER_ERROR;
	return status / 100 == 2 ? ANSWER_OK : ANSWER_REJECTED;
}

// Whether the fault is in what was sent. A proxy has reasons of its own for a 400.
static bool is_about_contents(const struct post_outcome *outcome)
{
	return outcome->status == 413 || (outcome->status == 400 && outcome->is_invalid_argument);
}

static const char *remedy_for(long status)
{
	if (status == 401 || status == 403)
		return " Check the credentials in the file of --push-headers.";
	if (status == 429)
		return " Check the server's limits.";
	if (classify(status) == ANSWER_REJECTED)
		return " Give --push the URL of Pyroscope itself; redirects are not followed.";
	return "";
}

static void describe(const struct sender *sender, const struct post_outcome *outcome,
		     struct error *err)
{
	if (outcome->status)
		error_say(err, -EIO, "%s answered %ld%s%s", sender->options.url, outcome->status,
			  *outcome->text ? ": " : "", outcome->text);
	else
		error_say(err, -EIO, "cannot push to %s: %s", sender->options.url, outcome->text);
}

static void pause_requests(struct sender *sender, const struct post_outcome *outcome,
			   struct complaint *complaint)
{
	uint64_t time_ns = now_ns(sender);
	uint64_t asked_ns = MIN(outcome->retry_after_ns, MAX_RETRY_AFTER_NS);
	struct error err = { 0 };

	describe(sender, outcome, &err);
	error_remedy(&err, -EIO, "Windows wait in %s.%s", sender->options.spool_path,
		     remedy_for(outcome->status));
	complain(complaint, &err);
	sender->not_before_ns = time_ns + asked_ns;
	retry_pause_extend(&sender->pause, time_ns + asked_ns, LONGEST_RETRY_PAUSE_NS);
}

static void finish_batch(struct sender *sender, const struct batch *batch)
{
	struct taken_window *window = &sender->window;

	sender->pause = (struct retry_pause){ 0 };
	window->deferral.pause = (struct retry_pause){ 0 };
	window->failures = 0;
	VEC_FOREACH(part, batch)
		(*part)->is_done = true;
	window->done_count += batch->count;
	if (window->done_count == window->parts.count)
		end_window(sender, window->deferral.was_rejected ? FATE_REJECTED : FATE_SENT);
}

static void on_accepted(struct sender *sender, const struct batch *batch, size_t body_bytes)
{
	sender->sent_bytes += body_bytes;
	sender->last_success_ns = clock_ns(CLOCK_REALTIME);
	complaint_end(&sender->failing, "Pushing works again.");
	VEC_FOREACH(part, batch)
		throttle_note_accepted(&sender->throttle, (*part)->series, now_ns(sender));
	finish_batch(sender, batch);
}

// Pyroscope has kept the valid series of such a request, so none is sent again.
static void on_rejected(struct sender *sender, const struct batch *batch,
			const struct post_outcome *outcome)
{
	struct error err = { 0 };

	describe(sender, outcome, &err);
	error_remedy(&err, -EIO,
		     "That window is dropped. Check the server's log and limits, and this host's "
		     "clock.");
	complain(&sender->rejected, &err);
	sender->window.deferral.was_rejected = true;
	finish_batch(sender, batch);
}

// It is the series' pause that grows. The pause of all requests stays short, for the other series.
static void on_throttled(struct sender *sender, const struct batch *batch,
			 const struct post_outcome *outcome)
{
	bool was_alone = batch->count == 1;

	VEC_FOREACH(part, batch) {
		throttle_note_refused(&sender->throttle, (*part)->series, was_alone,
				      now_ns(sender));
		(*part)->is_throttled = was_alone;
	}
	sender->pause = (struct retry_pause){ 0 };
	pause_requests(sender, outcome, &sender->throttled);
}

static void on_failed(struct sender *sender, const struct post_outcome *outcome)
{
	struct taken_window *window = &sender->window;

	pause_requests(sender, outcome, &sender->failing);
	// A server that cannot be reached has not seen the window.
	if (!outcome->status && !outcome->has_timed_out)
		return;
	if (++window->failures < FAILURES_TO_DEFER && !window->deferral.pause.length_ns)
		return;
	retry_pause_extend(&window->deferral.pause, now_ns(sender), LONGEST_DEFERRAL_NS);
	defer_window(sender);
}

static void send_batch(struct sender *sender, const struct batch *batch)
{
	AUTO_BUFFER struct buffer body = { 0 };
	struct post_outcome outcome;

	VEC_FOREACH(part, batch)
		buffer_put(&body, (*part)->message.items, (*part)->message.count);
	if (!sender->options.post(sender->options.context, &body, &outcome))
		return;
	enum answer answer = classify(outcome.status);

	sender->answers[answer]++;
	if (answer == ANSWER_OK)
		on_accepted(sender, batch, body.count);
	else if (answer == ANSWER_THROTTLED)
		on_throttled(sender, batch, &outcome);
	else if (outcome.status == 413 && batch->count > 1)
		sender->window.is_too_large = true;
	else if (is_about_contents(&outcome))
		on_rejected(sender, batch, &outcome);
	else
		on_failed(sender, &outcome);
}

uint64_t sender_step(struct sender *sender)
{
	AUTO_VEC struct batch batch = { 0 };

	if (now_ns(sender) < sender->pause.until_ns)
		return sender->pause.until_ns;
	if (!sender->window.parts.count)
		return take_window(sender);
	choose_batch(sender, &batch);
	if (batch.count)
		send_batch(sender, &batch);
	else
		defer_throttled_window(sender);
	return 0;
}

void sender_end_pause(struct sender *sender)
{
	sender->pause.until_ns = sender->not_before_ns;
}

void sender_finish(struct sender *sender)
{
	if (sender->window.parts.count)
		defer_window(sender);
	throttle_free(&sender->throttle);
}
