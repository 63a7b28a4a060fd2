// Writes the windows that `sonde report DIR` reads, on a thread of its own.
#pragma once

#include "store/window_folder.h"

struct store;

int store_create(const struct folder_options *options, size_t max_queue_bytes, struct store **out,
		 struct error *err);
// Writes the queued windows and frees the store. Returns false, with nothing freed, if the disk did
// not answer by the deadline.
bool store_finish(struct store *store, uint64_t deadline_ns);

// Any thread may call these, and neither waits for the disk. The first takes the file over.
void store_add(struct store *store, struct window_file *file);
void store_write_metrics(const struct store *store, struct buffer *out);
