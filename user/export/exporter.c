#include "export/exporter.h"

#include <inttypes.h>

#include "export/sender.h"
#include "format/metrics.h"
#include "store/window_thread.h"

// How long sending goes on after the agent was told to stop.
#define LAST_CHANCE_NS (2 * NS_PER_SEC)

struct exporter {
	struct window_thread thread;
	struct sender sender;
	char host[256];
	uint64_t end_ns; // of sending
	struct log_limit slow;
};

// Waits until the deadline for the first window.
static void spool_queued_windows(struct exporter *exporter, uint64_t deadline_ns)
{
	struct sender *sender = &exporter->sender;
	bool is_stopping = exporter->thread.is_stopping;

	for (struct window_file *file;
	     (file = window_thread_next(&exporter->thread, deadline_ns));) {
		spool_add(&sender->spool, file);
		free(file);
		deadline_ns = 0;
	}
	if (is_stopping && exporter->end_ns == NO_DEADLINE) {
		exporter->end_ns = monotonic_ns() + LAST_CHANCE_NS;
		// Only a pause that the server asked for still holds.
		sender->pause.until_ns = sender->not_before_ns;
	}
}

// Windows reach the spool even while a request hangs.
static bool should_cancel_request(void *context)
{
	struct exporter *exporter = context;

	spool_queued_windows(exporter, 0);
	return monotonic_ns() >= exporter->end_ns;
}

static void *run(void *argument)
{
	struct exporter *exporter = argument;
	const struct spool *spool = &exporter->sender.spool;

	for (uint64_t next_ns = 0; monotonic_ns() < exporter->end_ns;) {
		spool_queued_windows(exporter, next_ns);
		next_ns = sender_step(&exporter->sender);
		if (next_ns && exporter->end_ns != NO_DEADLINE)
			break;
	}
	sender_finish(&exporter->sender);
	if (spool->folder.count)
		log_note("Unsent windows that wait in %s for the next start: %" PRIu64 ".",
			 spool->folder.options.path, spool->folder.count);
	if (spool->in_memory)
		log_warning(
			"unsent windows that are lost, since the spool did not take them: %" PRIu64,
			spool->in_memory);
	return NULL;
}

int exporter_create(const struct exporter_options *options, const struct label_pairs *labels,
		    size_t max_queue_bytes, struct exporter **out, struct error *err)
{
	struct exporter *exporter = NEW(struct exporter);
	struct sender *sender = &exporter->sender;

	exporter->end_ns = NO_DEADLINE;
	sender->options = options;
	sender->spool.folder.fd = -1;
	VEC_APPEND(&sender->labels, labels->items, labels->count);
	VEC_APPEND(&sender->labels, options->labels.items, options->labels.count);
	if (!label_pairs_have(&sender->labels, "host") &&
	    !gethostname(exporter->host, sizeof(exporter->host) - 1))
		VEC_PUSH(&sender->labels, { "host", exporter->host });
	int ret = http_client_create(&options->http, should_cancel_request, exporter,
				     &sender->client, err);

	ret = ret
		      ?: spool_open(&sender->spool, options->spool_option, &options->spool,
				    max_queue_bytes, err);
	ret = ret ?: window_thread_start(&exporter->thread, max_queue_bytes, run, exporter, err);
	if (ret)
		exporter_finish(exporter, 0);
	else
		*out = exporter;
	return ret;
}

void exporter_finish(struct exporter *exporter, uint64_t deadline_ns)
{
	if (!window_thread_stop(&exporter->thread, deadline_ns))
		return;
	http_client_destroy(exporter->sender.client);
	spool_close(&exporter->sender.spool);
	VEC_FREE(&exporter->sender.labels);
	free(exporter);
}

void exporter_add(struct exporter *exporter, const struct profile *window)
{
	struct sender *sender = &exporter->sender;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error err = { 0 };

	if (parts_encode(sender->options->ops, window, &sender->labels, &bytes, &err)) {
		log_warning("a window is lost: %s", err.message);
		sender->spool.results[WINDOW_DAMAGED]++;
		return;
	}
	size_t dropped =
		window_thread_submit(&exporter->thread, window_file_create(window, &bytes));

	sender->spool.results[WINDOW_NO_ROOM] += dropped;
	if (dropped && log_limit_allows(&exporter->slow))
		log_warning("windows are lost because the spool's disk does not keep up. "
			    "Check it, or name another with --%s.",
			    sender->options->spool_option);
}

struct metric_name {
	char text[96];
};

static struct metric_name name_of(const char *option, const char *suffix)
{
	struct metric_name name;

	snprintf(name.text, sizeof(name.text), "%s_%s", option, suffix);
	for (char *dash; (dash = strchr(name.text, '-'));)
		*dash = '_';
	return name;
}

void exporter_write_metrics(const struct exporter *exporter, struct buffer *out)
{
	static const char *const answers[ANSWER_COUNT] = { "ok", "rejected", "throttled",
							   "server_error", "no_answer" };
	static const char *const results[WINDOW_RESULT_COUNT] = {
		"sent", "empty", "rejected", "damaged", "spool_full", "no_room",
	};
	const struct sender *sender = &exporter->sender;
	const struct spool *spool = &sender->spool;
	const char *option = sender->options->http.option;
	AUTO_FREE char *help = mem_printf("Windows for --%s, by what became of them.", option);

	metric_results(out, name_of(option, "windows_total").text, help, results, spool->results,
		       WINDOW_RESULT_COUNT);
	metric_results(out, name_of(option, "requests_total").text,
		       "Requests to the server, by their answer.", answers, sender->answers,
		       ANSWER_COUNT);
	metric(out, name_of(option, "bytes_total").text, "Size of the requests that it took.",
	       sender->sent_bytes);
	metric_seconds(out, name_of(option, "last_success_timestamp_seconds").text,
		       "When it last took one, or 0.", sender->last_success_ns);
	option = sender->options->spool_option;
	metric(out, name_of(option, "windows").text, "Windows that wait to be pushed.",
	       spool->folder.count + spool->in_memory);
	metric(out, name_of(option, "deferred_windows").text,
	       "Those of them that let later ones go first.", spool->deferred);
	metric(out, name_of(option, "bytes").text, "Disk space of the spool.", spool->folder.bytes);
	metric(out, name_of(option, "write_failures_total").text,
	       "Windows that had to wait in memory instead.", spool->write_failures);
}
