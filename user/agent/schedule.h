// When to cut the one capture. It is cut wherever a window or a scrape begins or ends, and each
// slice goes to all that span it, so that scrapes may overlap each other and the windows.
#pragma once

#include "agent/aggregator.h"
#include "agent/query.h"
#include "agent/stats.h"

// A slice that has been cut, and that the capture is still naming.
struct slice {
	uint64_t force_ns; // when to stop waiting for its names
	bool ends_window;
};

// A request for a profile. One for the page counts as a scrape with no duration: it waits for one
// cut.
struct scrape {
	struct http_request *request;
	struct sum *sum;    // only the aggregator's thread looks inside
	struct query query; // a page has this instead
	uint64_t duration_ns;
	uint64_t end_ns;      // 0 until it has begun
	uint64_t first_slice; // numbered from the capture's start
	uint64_t end_slice;   // 0 until it has ended
};

// The agent sets the first four members, and leaves the rest zero.
struct schedule {
	struct capture *capture;
	struct aggregator *aggregator;
	uint64_t interval_ns;
	uint64_t window_end_ns;

	struct agent_stats stats;
	VEC(struct scrape) scrapes;
	VEC(struct slice) slices;
	uint64_t slices_done; // the number of the first of `slices`
	uint64_t last_cut_ns;
	uint64_t name_early_ns;
	bool is_stopped;
};

// Refuses the request, or sees to it that it is answered. Takes the query's filter over.
void schedule_add_scrape(struct schedule *schedule, struct http_request *request,
			 struct query *query);
uint64_t schedule_deadline_ns(const struct schedule *schedule);
// Makes the cuts that are due, and gives the aggregator the slices that are ready.
int schedule_serve(struct schedule *schedule, struct error *err);
// Ends the capture, the open window and every scrape. Serve the schedule until it is done.
int schedule_stop(struct schedule *schedule, struct error *err);
bool schedule_is_done(const struct schedule *schedule);
