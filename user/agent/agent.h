// A capture with no end, whose windows are stored, served and exported. The agent's loop only
// samples and cuts. The aggregator, the store, the page, the HTTP server and each exporter have a
// thread of their own.
#pragma once

#include "capture/capture.h"
#include "export/exporter.h"
#include "export/exporter_list.h"
#include "http/server.h"

// What it points to must outlive the agent.
struct agent_options {
	const struct capture_options *capture; // its memory budget is the agent's too
	const char *target;		       // for the page's title
	uint64_t interval_ns;
	struct label_pairs labels;
	// Each is off if it has no path, no address family or no URL.
	struct folder_options store;
	struct server_options server;
	struct exporter_options exporters[EXPORTER_COUNT];
};

struct agent;

// It is sampling when this returns.
int agent_start(const struct agent_options *options, struct agent **out, struct error *err);
// Null without a server.
const union listen_address *agent_address(const struct agent *agent);

// One turn of the loop: waits until the agent has work or `fd` is readable, and does the work.
// Returns 1 if `fd` is readable.
int agent_take_turn(struct agent *agent, int fd, struct error *err);
// Delivers the open window, within seconds, and frees what it can. The process has to end then,
// and by _exit(): a thread may still be waiting for a dead disk, a name server or a worker.
int agent_finish(struct agent *agent, struct error *err);
