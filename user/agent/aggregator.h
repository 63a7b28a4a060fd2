// Adds the slices of a capture up into windows and scrapes, and hands each finished window
// to the store and the exporters. The work is done on a thread of its own, in the order of the
// calls.
#pragma once

#include "agent/pages.h"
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
	struct pages *pages;		  // null without a server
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
// Answers the request with the sum, unless the request is null, and frees the sum.
void aggregator_answer(struct aggregator *aggregator, struct http_request *request,
		       struct sum *sum);
// Passes a request for the page on, with the windows that are in memory. Takes the query over.
void aggregator_page(struct aggregator *aggregator, struct http_request *request,
		     const struct query *query);

void aggregator_write_metrics(const struct aggregator *aggregator, struct buffer *out);
