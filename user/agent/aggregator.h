// Adds the slices of a capture up into windows, scrapes and pages, and hands each finished window
// to the store and the exporters. The work is done on a thread of its own, in the order of the
// calls.
#pragma once

#include "agent/sum.h"
#include "base/log_limit.h"
#include "export/exporter.h"
#include "http/request.h"
#include "os/job_thread.h"
#include "store/store.h"

// The agent sets it up, and after that only the thread changes it.
struct aggregator {
	struct job_thread *thread;
	const struct label_pairs *labels; // for every sample
	char *title;			  // of the page
	struct store *store;		  // may be null
	VEC(struct exporter *) exporters;
	struct sum_budget window_budget;
	struct sum_budget scrapes_budget; // for all together; a page gets as much again
	struct window_queue recent;	  // for the page; none are kept if its limit is 0

	struct sum window;
	struct log_limit shedding;
	_Atomic uint64_t windows;
};

// The sums of the scrapes that span a slice.
struct scrape_sums {
	struct sum **items; // laid out as a VEC
	size_t count;
	size_t capacity;
};

// Takes the slice and the list over.
void aggregator_add(struct aggregator *aggregator, struct profile *slice, struct scrape_sums sums,
		    bool ends_window);
// Answers the request, unless that is null, and frees the sum. A scrape gets the sum. A page gets
// the last `page_seconds` through the sum's filter, or all that is kept if that is 0.
void aggregator_answer(struct aggregator *aggregator, struct http_request *request, struct sum *sum,
		       uint32_t page_seconds);

void aggregator_write_metrics(const struct aggregator *aggregator, struct buffer *out);
