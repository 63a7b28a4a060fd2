// When to cut the one capture. It is cut wherever a window or a scrape begins or ends, and each
// slice goes to all that span it, so that scrapes may overlap each other and the windows.
#pragma once

#include "agent/account.h"
#include "agent/assembler.h"

#define MAX_SCRAPES 16
#define MAX_PAGES 4

struct slice {
	uint64_t force_ns; // when to stop waiting for its names
	bool ends_window;
};

struct booking {
	struct request *request;
	struct order *order; // null until its first slice is in
	uint64_t duration_ns;
	uint64_t end_ns;      // 0 until it has begun
	uint64_t first_slice; // numbered from the capture's start
	uint64_t end_slice;   // 0 until it has ended
};

struct schedule {
	struct capture *capture;
	struct assembler *assembler;
	uint64_t interval_ns;
	struct account account;

	VEC(struct booking) bookings;
	VEC(struct slice) slices; // that have ended and are not in yet
	uint64_t slices_in;
	uint64_t window_end_ns;
	uint64_t last_cut_ns;
	uint64_t name_early_ns;
	bool is_stopped;
};

void schedule_start(struct schedule *schedule, struct capture *capture, struct assembler *assembler,
		    uint64_t interval_ns);
void schedule_free(struct schedule *schedule);

// Sees to it that a request for a profile or the page gets its answer.
void schedule_book(struct schedule *schedule, struct request *request);
uint64_t schedule_deadline_ns(const struct schedule *schedule);
// Makes the cuts that are due, and hands on the slices that are ready.
int schedule_serve(struct schedule *schedule, struct error *err);
// Ends the capture, the open window and every scrape. More service follows until it is done.
int schedule_stop(struct schedule *schedule, struct error *err);
bool schedule_is_done(const struct schedule *schedule);
