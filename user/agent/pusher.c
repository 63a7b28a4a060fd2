#include "agent/pusher.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "agent/courier.h"
#include "agent/exposition.h"
#include "agent/poster.h"
#include "agent/push_bodies.h"
#include "agent/push_url.h"
#include "agent/spool.h"
#include "base/hash.h"
#include "base/scope.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_BACKOFF_NS (30 * NS_PER_SEC)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SEC)
// A window that the server fails on this often lets a later one try. If the server takes that, and
// then fails on the first again, the fault is the window's, and it must not hold up the rest.
#define FAILURES_TO_SET_ASIDE 4
#define FAILURES_TO_GIVE_UP 2
// For sending, after the agent was told to stop.
#define LAST_CHANCE_NS (2 * NS_PER_SEC)

enum answer {
	ANSWER_OK,
	ANSWER_REJECTED,
	ANSWER_THROTTLED,
	ANSWER_SERVER_ERROR,
	ANSWER_NONE,
	ANSWER_COUNT,
};

enum fate {
	FATE_SENT,
	FATE_EMPTY,
	FATE_REJECTED,
	FATE_DAMAGED,
	FATE_SPOOL_FULL,
	FATE_NO_ROOM,
	FATE_COUNT,
};

struct pusher {
	struct pusher_options options;
	struct label_pairs labels;
	char host[256];
	struct courier courier;
	struct spool spool;
	struct heavy_work *heavy_work;
	struct poster *poster;
	struct header_lines headers;

	// The window that is being sent, if there are bodies.
	struct push_bodies bodies;
	size_t next_body;
	bool was_rejected;
	unsigned failures;
	// Those before it were set aside for one that has just gone through.
	uint64_t suspect_sequence;

	uint64_t backoff_ns; // 0 after an answer that needs no retry
	uint64_t retry_ns;
	uint64_t not_before_ns; // as the server asked
	uint64_t end_ns;

	struct complaint failing, rejected, damaged, bad_headers, slow;
	_Atomic uint64_t answers[ANSWER_COUNT];
	_Atomic uint64_t fates[FATE_COUNT];
	_Atomic uint64_t sent_bytes;
	_Atomic uint64_t last_success_ns; // since 1970
};

// Waits until the deadline for the first.
static void spool_arrivals(struct pusher *pusher, uint64_t deadline_ns)
{
	bool is_dismissed = pusher->courier.is_dismissed;

	for (struct window_file *file; (file = courier_take(&pusher->courier, deadline_ns));) {
		spool_add(&pusher->spool, file);
		deadline_ns = 0;
	}
	if (is_dismissed && pusher->end_ns == NO_DEADLINE) {
		pusher->end_ns = monotonic_ns() + LAST_CHANCE_NS;
		pusher->retry_ns = pusher->not_before_ns;
	}
}

static bool should_go_on(void *context)
{
	struct pusher *pusher = context;

	spool_arrivals(pusher, 0);
	return monotonic_ns() < pusher->end_ns;
}

static void put_window_down(struct pusher *pusher)
{
	push_bodies_free(&pusher->bodies);
	pusher->next_body = 0;
	pusher->was_rejected = false;
	pusher->failures = 0;
}

static void end_window(struct pusher *pusher, enum fate fate)
{
	put_window_down(pusher);
	pusher->suspect_sequence = fate == FATE_SENT ? pusher->spool.aside_sequence : 0;
	spool_remove_taken(&pusher->spool);
	pusher->fates[fate]++;
}

// False if there is none to be had until the next arrives.
static bool take_window(struct pusher *pusher)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error err = { 0 };
	int ret = spool_take(&pusher->spool, &bytes, &err);

	if (ret == -ENODATA || ret == -EAGAIN)
		return false;
	heavy_work_begin(pusher->heavy_work);
	ret = ret
		      ?: push_bodies_make(&pusher->bodies, bytes.items, bytes.count,
					  &pusher->labels, &err);
	heavy_work_end(pusher->heavy_work);
	if (ret) {
		error_wrap(&err, ret, "a window in %s is dropped", pusher->options.spool.path);
		error_remedy(&err, ret, "Check that disk.");
		complain(&pusher->damaged, &err);
	}
	if (ret || !pusher->bodies.count)
		end_window(pusher, ret ? FATE_DAMAGED : FATE_EMPTY);
	return true;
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

static const char *remedy_for(long status)
{
	if (status == 401 || status == 403)
		return "Check the credentials in the file of --push-headers.";
	if (status == 404 || status == 405 || status / 100 == 3)
		return "Give --push the URL of Pyroscope itself; redirects are not followed.";
	return "Check the server's log and limits, and this host's clock.";
}

static void report(struct pusher *pusher, const struct post_outcome *outcome, bool is_final)
{
	struct error err = { 0 };

	if (outcome->status)
		error_say(&err, -EIO, "%s answered %ld%s%s", pusher->options.url, outcome->status,
			  *outcome->text ? ": " : "", outcome->text);
	else
		error_say(&err, -EIO, "cannot push to %s: %s", pusher->options.url, outcome->text);
	if (is_final)
		error_remedy(&err, -EIO, "That window is dropped. %s", remedy_for(outcome->status));
	else
		error_remedy(&err, -EIO, "Windows wait in %s.", pusher->options.spool.path);
	complain(is_final ? &pusher->rejected : &pusher->failing, &err);
}

// A fleet that lost its server at one moment must not come back at one moment.
static void back_off(struct pusher *pusher, uint64_t retry_after_ns)
{
	uint64_t now_ns = monotonic_ns();

	pusher->backoff_ns = CLAMP(2 * pusher->backoff_ns, FIRST_BACKOFF_NS, MAX_BACKOFF_NS);
	uint64_t half_ns = pusher->backoff_ns / 2;

	pusher->not_before_ns = now_ns + MIN(retry_after_ns, MAX_RETRY_AFTER_NS);
	pusher->retry_ns =
		MAX(now_ns + half_ns, pusher->not_before_ns) + hash_u64(now_ns) % half_ns;
}

// Credentials are rotated while the agent runs.
static void refresh_headers(struct pusher *pusher)
{
	const char *path = pusher->options.headers_path;
	struct error err = { 0 };
	struct stat status;

	// A pipe gives them only once.
	if (!path || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return;
	if (secret_read_headers(path, &pusher->headers, &err)) {
		error_wrap(&err, -EINVAL, "the earlier headers stay in use");
		complain(&pusher->bad_headers, &err);
	}
}

static void count_failure(struct pusher *pusher)
{
	struct spool *spool = &pusher->spool;
	bool is_suspect =
		spool->is_taken_on_disk && spool->taken.sequence < pusher->suspect_sequence;

	if (++pusher->failures < (is_suspect ? FAILURES_TO_GIVE_UP : FAILURES_TO_SET_ASIDE))
		return;
	if (is_suspect) {
		if (complaint_is_due(&pusher->rejected))
			log_warning("a window is dropped: the server takes others, and fails on "
				    "it. Check the server's log, or raise --push-timeout.");
		end_window(pusher, FATE_REJECTED);
	} else if (spool_set_taken_aside(spool)) {
		put_window_down(pusher);
	} else if (!spool->is_taken_on_disk && spool_count(spool) > 1) {
		end_window(pusher, FATE_NO_ROOM);
	}
}

static void send_body(struct pusher *pusher)
{
	const struct buffer *body = &pusher->bodies.items[pusher->next_body];

	refresh_headers(pusher);
	struct post_outcome outcome =
		poster_post(pusher->poster, &pusher->headers, body, pusher->options.timeout_ns);
	enum answer answer = classify(outcome.status);

	pusher->answers[answer]++;
	if (answer != ANSWER_OK && monotonic_ns() < pusher->end_ns)
		report(pusher, &outcome, answer == ANSWER_REJECTED);
	if (answer != ANSWER_OK && answer != ANSWER_REJECTED) {
		back_off(pusher, outcome.retry_after_ns);
		if (answer == ANSWER_SERVER_ERROR || outcome.has_timed_out)
			count_failure(pusher);
		return;
	}
	if (answer == ANSWER_OK) {
		pusher->sent_bytes += body->count;
		pusher->last_success_ns = clock_ns(CLOCK_REALTIME);
		complaint_end(&pusher->failing, "Pushing works again.");
	}
	// Wrong credentials or a wrong URL must not cost a whole backlog within seconds.
	if (answer == ANSWER_OK || outcome.status == 400 || outcome.status == 413)
		pusher->backoff_ns = 0;
	else
		back_off(pusher, 0);
	pusher->was_rejected |= answer == ANSWER_REJECTED;
	if (++pusher->next_body == pusher->bodies.count)
		end_window(pusher, pusher->was_rejected ? FATE_REJECTED : FATE_SENT);
}

// Returns when there is more to do, unless a window comes before then.
static uint64_t take_step(struct pusher *pusher)
{
	if (monotonic_ns() < pusher->retry_ns)
		return pusher->retry_ns;
	if (!pusher->bodies.count)
		return take_window(pusher) ? 0 : NO_DEADLINE;
	send_body(pusher);
	return 0;
}

static void *run(void *argument)
{
	struct pusher *pusher = argument;

	for (uint64_t next_ns = 0; monotonic_ns() < pusher->end_ns;) {
		spool_arrivals(pusher, next_ns);
		next_ns = take_step(pusher);
		if (next_ns && pusher->end_ns != NO_DEADLINE)
			break;
	}
	uint64_t on_disk = shelf_contents(pusher->spool.shelf)->count;

	if (on_disk)
		log_note("Unsent windows that wait in %s for the next start: %" PRIu64 ".",
			 pusher->options.spool.path, on_disk);
	if (pusher->spool.in_memory)
		log_warning(
			"unsent windows that are lost, since the spool did not take them: %" PRIu64,
			pusher->spool.in_memory);
	return NULL;
}

static void choose_labels(struct pusher *pusher, const struct label_pairs *labels)
{
	VEC_APPEND(&pusher->labels, labels->items, labels->count);
	if (!label_pairs_have(labels, "host") &&
	    !gethostname(pusher->host, sizeof(pusher->host) - 1))
		VEC_PUSH(&pusher->labels, { "host", pusher->host });
}

static int check_files(struct pusher *pusher, struct error *err)
{
	const struct pusher_options *options = &pusher->options;
	AUTO_FCLOSE FILE *authority = options->ca_path ? fopen(options->ca_path, "re") : NULL;

	if (options->ca_path && (!authority || (fgetc(authority) == EOF && ferror(authority))))
		return error_remedy(err, error_set(err, -errno, "cannot read %s", options->ca_path),
				    "Give --push-ca a file of certificates in PEM format.");
	if (!options->headers_path)
		return 0;
	int ret = secret_read_headers(options->headers_path, &pusher->headers, err);

	if (ret)
		return error_wrap(err, ret, "--push-headers");
	secret_warn_if_public(options->headers_path);
	if (push_url_is_exposed(options->url))
		log_warning("the headers of %s cross the network in the clear. Use an https URL.",
			    options->headers_path);
	return 0;
}

int pusher_create(const struct pusher_options *options, const struct label_pairs *labels,
		  size_t max_waiting_bytes, struct heavy_work *heavy_work, struct pusher **out,
		  struct error *err)
{
	struct pusher *pusher = NEW(struct pusher);
	const struct poster_options posting = { options->url, options->ca_path, should_go_on,
						pusher };

	pusher->options = *options;
	pusher->heavy_work = heavy_work;
	pusher->end_ns = NO_DEADLINE;
	choose_labels(pusher, labels);
	int ret = poster_create(&posting, &pusher->poster, err);

	ret = ret ?: check_files(pusher, err);
	ret = ret ?: spool_open(&pusher->spool, &options->spool, max_waiting_bytes, err);
	ret = ret ?: courier_start(&pusher->courier, max_waiting_bytes, run, pusher, err);
	if (ret)
		pusher_finish(pusher, 0);
	else
		*out = pusher;
	return ret;
}

bool pusher_finish(struct pusher *pusher, uint64_t deadline_ns)
{
	if (!pusher)
		return true;
	if (!courier_dismiss(&pusher->courier, deadline_ns))
		return false;
	push_bodies_free(&pusher->bodies);
	header_lines_free(&pusher->headers);
	poster_destroy(pusher->poster);
	spool_close(&pusher->spool);
	VEC_FREE(&pusher->labels);
	free(pusher);
	return true;
}

void pusher_add(struct pusher *pusher, const struct window_file *file)
{
	size_t dropped = courier_give(&pusher->courier, file);

	pusher->fates[FATE_NO_ROOM] += dropped;
	if (dropped && complaint_is_due(&pusher->slow))
		log_warning("windows are lost because the spool's disk does not keep up. "
			    "Check it, or name another with --spool.");
}

void pusher_expose(const struct pusher *pusher, struct buffer *out)
{
	static const char *const answers[ANSWER_COUNT] = { "ok", "rejected", "throttled",
							   "server_error", "no_answer" };
	static const char *const fates[FATE_COUNT] = { "sent",	  "empty",	"rejected",
						       "damaged", "spool_full", "no_room" };
	const struct spool *spool = &pusher->spool;
	_Atomic uint64_t counts[FATE_COUNT];

	for (enum fate fate = 0; fate < FATE_COUNT; fate++)
		counts[fate] = pusher->fates[fate];
	counts[FATE_SPOOL_FULL] += spool->evicted;
	counts[FATE_NO_ROOM] += spool->unheld;
	expose_results(out, "push_windows_total", "Windows for --push, by what became of them.",
		       fates, counts, FATE_COUNT);
	expose_results(out, "push_requests_total", "Requests to the server, by their answer.",
		       answers, pusher->answers, ANSWER_COUNT);
	expose(out, "push_bytes_total", "Size of the requests that it took.", pusher->sent_bytes);
	expose_seconds(out, "push_last_success_timestamp_seconds", "When it last took one, or 0.",
		       pusher->last_success_ns);
	expose(out, "spool_windows", "Windows that wait to be pushed.", spool_count(spool));
	expose(out, "spool_bytes", "Disk space of the spool.", shelf_contents(spool->shelf)->bytes);
	expose(out, "spool_write_failures_total", "Windows that had to wait in memory instead.",
	       spool->write_failures);
}
