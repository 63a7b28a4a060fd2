// The capture loop: the kernel's samples in, profiles out. The caller waits for capture_fd() or the
// deadline, among whatever else it waits for, and then calls capture_service().
#pragma once

#include "capture/history.h"
#include "capture/options.h"
#include "capture/result.h"
#include "proc/side_band.h"

struct capture_progress {
	uint64_t samples;
	uint64_t lost;
	size_t files_to_name;
};

// Of the capture as a whole.
struct capture_costs {
	struct sampler_options plan;
	const struct event_list *events;
	struct checkpoint whole;
	struct checkpoint second_half;
	uint64_t left_out; // see struct sample_counters
	struct cpu_check check;
	struct side_band_losses event_losses;
	const struct runtime_tally
		*runtimes; // RUNTIME_COUNT of them, which last as the capture does
	// This process and its workers.
	uint64_t cpu_ns;
	uint64_t peak_rss_bytes;
	uint64_t rss_bytes; // now
};

struct capture;

// It is sampling when this returns.
int capture_start(const struct capture_options *options, struct capture **out, struct error *err);
void capture_destroy(struct capture *capture);
DEFINE_AUTO(capture);

int capture_fd(const struct capture *capture);
uint64_t capture_deadline_ns(const struct capture *capture);
int capture_service(struct capture *capture, struct error *err);

// Ends the current window and begins the next, with no gap. Its result follows at once or after
// more service. A sample that is still waiting for rules goes into the next.
int capture_cut(struct capture *capture, struct error *err);
// Ends the sampling. The result follows after more service.
int capture_stop(struct capture *capture, struct error *err);
// After stopping: waits for no more rules or names than those that are being made.
void capture_hurry(struct capture *capture);
// Starts naming what the open window has so far, so that less is left when it ends.
void capture_name_early(struct capture *capture);
// Makes the oldest window that has ended ready now, without the names that are on their way.
void capture_force_result(struct capture *capture);
// The oldest result that is ready, or NULL.
struct capture_result *capture_take_result(struct capture *capture);

struct capture_progress capture_progress(const struct capture *capture);
// At any time. The totals of samples are those of the last drain.
struct capture_costs capture_costs(const struct capture *capture);
// Adds what the sources have to say, once the last result has been taken.
void capture_remark(const struct capture *capture, struct remarks *remarks);
