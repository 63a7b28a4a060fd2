// Puts the slices of a capture together into windows, scrapes and pages, on a thread of its own.
// What is asked of it happens in the order of asking.
#pragma once

#include "agent/heavy_work.h"
#include "agent/label_pairs.h"
#include "agent/request.h"
#include "agent/window_queue.h"

// How far back the page can look, and does by default.
#define PAGE_SECONDS 300

// What it points to must outlive the assembler.
struct assembler_options {
	const struct label_pairs *labels; // for every sample
	const char *title;
	size_t window_bytes;
	size_t scrapes_bytes; // for all together, and as much again for a page
	size_t recent_bytes;
	struct heavy_work *heavy_work;
	// On the assembler's thread.
	void (*deliver)(void *context, const struct window_file *file);
	void *context;
};

struct assembler;
// A scrape or a page that is being put together.
struct order;

int assembler_create(const struct assembler_options *options, struct assembler **out,
		     struct error *err);
// When nothing is pending.
void assembler_destroy(struct assembler *assembler);

// Readable when there is something to collect.
int assembler_fd(const struct assembler *assembler);
void assembler_collect(struct assembler *assembler);
size_t assembler_pending(const struct assembler *assembler);

// Takes the slice over.
void assembler_add(struct assembler *assembler, struct profile *slice, bool ends_window);
// Takes the request's query over. A scrape gets the slices from here on, and a page those up to
// its closing.
struct order *assembler_open(struct assembler *assembler, struct request *request);
// Answers the request, unless that is null, and frees the order.
void assembler_close(struct assembler *assembler, struct order *order, struct request *request);

void assembler_expose(const struct assembler *assembler, struct buffer *out);
