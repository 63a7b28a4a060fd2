#include "agent/pusher.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "agent/courier.h"
#include "agent/exposition.h"
#include "agent/push_url.h"
#include "agent/sender.h"
#include "base/scope.h"

// For sending, after the agent was told to stop.
#define LAST_CHANCE_NS (2 * NS_PER_SEC)

struct pusher {
	struct pusher_options options;
	struct label_pairs labels;
	char host[256];
	struct courier courier;
	struct spool spool;
	struct sender sender;
	struct poster *poster;
	struct header_lines headers;
	uint64_t end_ns;
	struct complaint bad_headers, slow;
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
		sender_end_pause(&pusher->sender);
	}
}

static bool should_go_on(void *context)
{
	struct pusher *pusher = context;

	spool_arrivals(pusher, 0);
	return monotonic_ns() < pusher->end_ns;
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

static bool post(void *context, const struct buffer *body, struct post_outcome *out)
{
	struct pusher *pusher = context;

	refresh_headers(pusher);
	*out = poster_post(pusher->poster, &pusher->headers, body, pusher->options.timeout_ns);
	return out->status || monotonic_ns() < pusher->end_ns;
}

static uint64_t now_ns(__attribute__((unused)) void *context)
{
	return monotonic_ns();
}

static void *run(void *argument)
{
	struct pusher *pusher = argument;

	for (uint64_t next_ns = 0; monotonic_ns() < pusher->end_ns;) {
		spool_arrivals(pusher, next_ns);
		next_ns = sender_step(&pusher->sender);
		if (next_ns && pusher->end_ns != NO_DEADLINE)
			break;
	}
	sender_finish(&pusher->sender);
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
	pusher->sender.options = (struct sender_options){
		.url = options->url,
		.spool_path = options->spool.path,
		.spool = &pusher->spool,
		.labels = &pusher->labels,
		.heavy_work = heavy_work,
		.post = post,
		.now_ns = now_ns,
		.context = pusher,
	};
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

	pusher->sender.fates[FATE_NO_ROOM] += dropped;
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
	const struct sender *sender = &pusher->sender;
	_Atomic uint64_t counts[FATE_COUNT];

	for (enum fate fate = 0; fate < FATE_COUNT; fate++)
		counts[fate] = sender->fates[fate];
	counts[FATE_SPOOL_FULL] += spool->evicted;
	counts[FATE_NO_ROOM] += spool->unheld;
	expose_results(out, "push_windows_total", "Windows for --push, by what became of them.",
		       fates, counts, FATE_COUNT);
	expose_results(out, "push_requests_total", "Requests to the server, by their answer.",
		       answers, sender->answers, ANSWER_COUNT);
	expose(out, "push_bytes_total", "Size of the requests that it took.", sender->sent_bytes);
	expose_seconds(out, "push_last_success_timestamp_seconds", "When it last took one, or 0.",
		       sender->last_success_ns);
	expose(out, "spool_windows", "Windows that wait to be pushed.", spool_count(spool));
	expose(out, "spool_deferred_windows", "Those of them that let later ones go first.",
	       spool->deferred_count);
	expose(out, "spool_bytes", "Disk space of the spool.", shelf_contents(spool->shelf)->bytes);
	expose(out, "spool_write_failures_total", "Windows that had to wait in memory instead.",
	       spool->write_failures);
}
