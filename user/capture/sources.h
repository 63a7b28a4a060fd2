// The sources of a capture. Each function calls the operation of the same name (see
// source/source.h) in every source that has it.
#pragma once

#include "capture/history.h"
#include "capture/windows.h"

struct source {
	const struct source_ops *ops;
	const char *event;
	void *self;
	struct sample_counters counters; // at the last drain
};

// All zeros but for `host` is a start. It must not move.
struct sources {
	struct source_host host;
	VEC(struct source) each;
};

int sources_create(struct sources *sources, const struct event_list *events, struct error *err);
void sources_free(struct sources *sources);

int sources_start(struct sources *sources, uint64_t start_ns, struct error *err);
// All of them stop, and the first error is the one reported.
int sources_stop(struct sources *sources, uint64_t *stop_ns, struct error *err);
void sources_cut(struct sources *sources, uint64_t end_ns);
uint64_t sources_service(struct sources *sources);
void sources_follow_cpus(struct sources *sources);
void sources_flush(struct sources *sources, bool is_last);
// It adds what it knows itself: which were thinned, and which have lost records.
void sources_remark(const struct sources *sources, struct remarks *remarks);

// Counts the samples that the kernel has lost since the last call, which was at `since_ns`, and
// adds the programs' runs and time to `totals`.
void sources_read_counters(struct sources *sources, struct windows *windows, uint64_t since_ns,
			   struct checkpoint *totals);
