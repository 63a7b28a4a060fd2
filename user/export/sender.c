#include "export/sender.h"

#define LONGEST_RETRY_PAUSE_NS (30 * NS_PER_SEC)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SEC)
// After so many failures the fault may be the window's, so the later windows get their turn.
#define FAILURES_TO_DEFER 4
// The wait after a deferred window was tried in vain. There may be thousands of them to read.
#define DEFERRED_INTERVAL_NS NS_PER_SEC

// The parts that go into one request.
struct batch {
	struct part **items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

static void end_window(struct sender *sender, enum window_result result)
{
	VEC_FREE(&sender->parts);
	spool_remove_taken(&sender->spool, result);
}

// The spool keeps only the parts that are not done, so that none is sent again after a restart.
static void defer_window(struct sender *sender)
{
	struct spooled_window *window = &sender->spool.taken;
	struct buffer unsent = { 0 };

	if (sender->done_count) {
		parts_write_unsent(&sender->parts, &unsent);
		VEC_FREE(&window->bytes);
		window->bytes = unsent;
	} else if (window->is_deferred) {
		sender->next_deferred_ns = monotonic_ns() + DEFERRED_INTERVAL_NS;
	}
	VEC_FREE(&sender->parts);
	spool_defer_taken(&sender->spool, sender->done_count);
}

// For a window whose unsent parts are all throttled.
static void defer_throttled_window(struct sender *sender)
{
	VEC_FOREACH(part, &sender->parts) {
		if (!part->is_done)
			VEC_PUSH(&sender->spool.taken.throttled_series, part->series);
	}
	defer_window(sender);
}

static uint64_t due_time_ns(const struct sender *sender, const struct spooled_window *deferred)
{
	uint64_t due_ns = deferred->throttled_series.count ? NO_DEADLINE : 0;

	VEC_FOREACH(series, &deferred->throttled_series)
		due_ns = MIN(due_ns, throttle_retry_ns(&sender->throttle, *series));
	due_ns = MAX(due_ns, deferred->pause.until_ns);
	return MAX(due_ns, sender->next_deferred_ns);
}

// The first window that is not deferred, or else the first that is due. If there is neither,
// `*next_ns` is lowered to when one will be due.
static struct spooled_window *choose_window(struct sender *sender, uint64_t *next_ns)
{
	uint64_t now_ns = monotonic_ns();

	spool_refresh(&sender->spool);
	VEC_FOREACH(window, &sender->spool.waiting) {
		if (!window->is_deferred)
			return window;
	}
	VEC_FOREACH(window, &sender->spool.waiting) {
		uint64_t due_ns = due_time_ns(sender, window);

		if (due_ns <= now_ns)
			return window;
		*next_ns = MIN(*next_ns, due_ns);
	}
	return NULL;
}

// Returns as sender_step() does.
static uint64_t take_window(struct sender *sender)
{
	uint64_t next_ns = NO_DEADLINE;
	struct spooled_window *window = choose_window(sender, &next_ns);
	struct error err = { 0 };

	if (!window)
		return next_ns;
	int ret = spool_take(&sender->spool, window, &err);

	if (ret == -EAGAIN)
		return NO_DEADLINE;
	window = &sender->spool.taken;
	window->throttled_series.count = sender->done_count = sender->failures = 0;
	sender->is_too_large = false;
	ret = ret
		      ?: parts_read(sender->options->ops, &sender->labels, &window->bytes,
				    &sender->parts, &err);
	if (ret) {
		error_wrap(&err, ret, "a window in %s is dropped", sender->options->spool.path);
		error_remedy(&err, ret, "Check that disk.");
		log_failure(&sender->damaged, &err);
	}
	if (ret || !sender->parts.count)
		end_window(sender, ret ? WINDOW_DAMAGED : WINDOW_EMPTY);
	return 0;
}

// The parts that may share a request go first, and then the others one by one.
static void choose_batch(struct sender *sender, struct batch *batch)
{
	uint64_t now_ns = monotonic_ns();
	struct part *alone = NULL;
	size_t bytes = 0;

	VEC_FOREACH(part, &sender->parts) {
		if (part->is_done || part->is_throttled ||
		    now_ns < throttle_retry_ns(&sender->throttle, part->series))
			continue;
		if (sender->is_too_large ||
		    !throttle_may_share_request(&sender->throttle, part->series, now_ns)) {
			alone = alone ?: part;
			continue;
		}
		bytes += part->plain_size;
		if (batch->count && bytes > sender->options->ops->max_request_bytes)
			break;
		VEC_PUSH(batch, part);
	}
	if (!batch->count && alone)
		VEC_PUSH(batch, alone);
}

static enum answer answer_of(long status)
{
	if (!status || status == 408)
		return ANSWER_NONE;
	if (status == 429)
		return ANSWER_THROTTLED;
	if (status >= 500)
		return ANSWER_SERVER_ERROR;
	return status / 100 == 2 ? ANSWER_OK : ANSWER_REJECTED;
}

// The caller frees it.
static char *remedy_for(const struct exporter_options *options, long status)
{
	if ((status == 401 || status == 403) && options->http.headers)
		return mem_printf(" Check the credentials in %s.", options->http.headers_source);
	if (status == 401 || status == 403)
		return mem_printf(" Check the credentials in the file of --%s-headers.",
				  options->http.option);
	if (answer_of(status) == ANSWER_REJECTED)
		return mem_printf(" Give --%s the URL of %s itself; redirects are not followed.",
				  options->http.option, options->ops->server_name);
	return mem_strdup(status == 429 ? " Check the server's limits." : "");
}

static void describe(const char *url, const struct http_response *response, struct error *err)
{
	if (response->status)
		error_say(err, -EIO, "%s answered %ld%s%s", url, response->status,
			  *response->summary ? ": " : "", response->summary);
	else
		error_say(err, -EIO, "cannot push to %s: %s", url, response->summary);
}

static void pause_requests(struct sender *sender, const struct http_response *response,
			   struct log_limit *limit)
{
	AUTO_FREE char *remedy = remedy_for(sender->options, response->status);
	struct error err = { 0 };

	describe(sender->options->http.url, response, &err);
	error_remedy(&err, -EIO, "Windows wait in %s.%s", sender->options->spool.path, remedy);
	log_failure(limit, &err);
	sender->not_before_ns = monotonic_ns() + MIN(response->retry_after_ns, MAX_RETRY_AFTER_NS);
	retry_pause_extend(&sender->pause, sender->not_before_ns, LONGEST_RETRY_PAUSE_NS);
}

static void finish_batch(struct sender *sender, const struct batch *batch)
{
	struct spooled_window *window = &sender->spool.taken;

	sender->pause = window->pause = (struct retry_pause){ 0 };
	sender->failures = 0;
	VEC_FOREACH(part, batch)
		(*part)->is_done = true;
	sender->done_count += batch->count;
	if (sender->done_count == sender->parts.count)
		end_window(sender, window->was_rejected ? WINDOW_REJECTED : WINDOW_SENT);
}

static void on_accepted(struct sender *sender, const struct batch *batch, size_t body_bytes)
{
	AUTO_FREE char *recovery =
		mem_printf("Pushing works again. The server is %s", sender->options->http.url);

	sender->sent_bytes += body_bytes;
	sender->last_success_ns = clock_ns(CLOCK_REALTIME);
	log_recovery(&sender->failing, recovery);
	VEC_FOREACH(part, batch)
		throttle_note_accepted(&sender->throttle, (*part)->series, monotonic_ns());
	finish_batch(sender, batch);
}

static void log_answer(const struct sender *sender, const struct http_response *response,
		       struct log_limit *limit, const char *remedy)
{
	struct error err = { 0 };

	describe(sender->options->http.url, response, &err);
	error_remedy(&err, -EIO, "%s", remedy);
	log_failure(limit, &err);
}

static void on_rejected(struct sender *sender, const struct batch *batch,
			const struct http_response *response)
{
	log_answer(sender, response, &sender->rejected,
		   "That window is dropped. Check the server's log and limits, and this host's "
		   "clock.");
	sender->spool.taken.was_rejected = true;
	finish_batch(sender, batch);
}

// Only the series' own pause grows. The pause of all requests stays short, for the other series.
static void on_throttled(struct sender *sender, const struct batch *batch,
			 const struct http_response *response)
{
	bool was_alone = batch->count == 1;

	VEC_FOREACH(part, batch) {
		throttle_note_refused(&sender->throttle, (*part)->series, was_alone,
				      monotonic_ns());
		(*part)->is_throttled = was_alone;
	}
	sender->pause = (struct retry_pause){ 0 };
	pause_requests(sender, response, &sender->throttled);
}

static void on_failed(struct sender *sender, const struct http_response *response)
{
	struct spooled_window *window = &sender->spool.taken;

	pause_requests(sender, response, &sender->failing);
	// A server that cannot be reached has not seen the window.
	if (!response->status && !response->has_timed_out)
		return;
	if (++sender->failures < FAILURES_TO_DEFER && !window->pause.length_ns)
		return;
	retry_pause_extend(&window->pause, monotonic_ns(), LONGEST_DEFERRAL_NS);
	defer_window(sender);
}

static void send_batch(struct sender *sender, const struct batch *batch)
{
	const struct exporter_ops *ops = sender->options->ops;
	AUTO_BUFFER struct buffer body = { 0 };

	VEC_FOREACH(part, batch)
		buffer_put(&body, (*part)->bytes, (*part)->size);
	struct http_response response = ops->send(sender->client, &body);

	if (response.was_cancelled)
		return;
	enum verdict verdict = ops->classify(&response);

	sender->answers[answer_of(response.status)]++;
	if (verdict == VERDICT_WARNED)
		log_answer(sender, &response, &sender->warned,
			   "The window counts as sent. Check the URL and the server's log.");
	if (verdict == VERDICT_PARTLY_ACCEPTED) {
		log_answer(
			sender, &response, &sender->rejected,
			"That part of the window is dropped. Check the server's log and limits.");
		sender->spool.taken.was_rejected = true;
	}
	if (verdict == VERDICT_ACCEPTED || verdict == VERDICT_WARNED ||
	    verdict == VERDICT_PARTLY_ACCEPTED)
		on_accepted(sender, batch, response.sent_bytes);
	else if (verdict == VERDICT_THROTTLED)
		on_throttled(sender, batch, &response);
	else if (verdict == VERDICT_RETRY)
		on_failed(sender, &response);
	else if (verdict == VERDICT_TOO_LARGE && batch->count > 1)
		sender->is_too_large = true;
	else
		on_rejected(sender, batch, &response);
}

uint64_t sender_step(struct sender *sender)
{
	AUTO_VEC struct batch batch = { 0 };

	if (monotonic_ns() < sender->pause.until_ns)
		return sender->pause.until_ns;
	if (!sender->parts.count)
		return take_window(sender);
	choose_batch(sender, &batch);
	if (batch.count)
		send_batch(sender, &batch);
	else
		defer_throttled_window(sender);
	return 0;
}

void sender_finish(struct sender *sender)
{
	if (sender->parts.count)
		defer_window(sender);
	throttle_free(&sender->throttle);
}
