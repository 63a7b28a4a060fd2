// Sends windows to one server, on a thread of its own. Each window is encoded once and goes into
// the spool, which it leaves when the server has accepted it or called it invalid.
#pragma once

#include "export/exporter_ops.h"
#include "store/window_folder.h"

struct exporter_options {
	const struct exporter_ops *ops;
	const char *spool_option; // "spool" stands for --spool, --max-spool and the metrics spool_*
	struct http_client_options http;
	struct folder_options spool;
	struct label_pairs labels; // for this server alone
};

struct exporter;

// Windows get those labels, then those of the options, and `host` unless it is among them. The
// options and the labels' texts must outlive the exporter, which starts to send at once.
int exporter_create(const struct exporter_options *options, const struct label_pairs *labels,
		    size_t max_queue_bytes, struct exporter **out, struct error *err);
// Spools the queued windows, sends for a moment more, and frees the exporter. Nothing is freed if
// its thread has not ended by the deadline.
void exporter_finish(struct exporter *exporter, uint64_t deadline_ns);

// Encodes the window on the caller's thread, which holds `encode_lock`, and queues it.
void exporter_add(struct exporter *exporter, const struct profile *window);
// Any thread may call it.
void exporter_write_metrics(const struct exporter *exporter, struct buffer *out);
