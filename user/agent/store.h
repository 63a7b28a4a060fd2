// The windows on disk that `sonde report DIR` reads.
#pragma once

#include "agent/shelf.h"

struct store;

int store_create(const struct shelf_place *place, size_t max_waiting_bytes, struct store **out,
		 struct error *err);
// Writes what is waiting and frees the store. False, with nothing freed, if the disk did not
// answer by the deadline.
bool store_finish(struct store *store, uint64_t deadline_ns);

// Any thread may call these, and neither waits.
void store_add(struct store *store, const struct window_file *file);
void store_expose(const struct store *store, struct buffer *out);
