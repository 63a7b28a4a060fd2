// The timers on each CPU that run the sampling program.
#pragma once

#include <stdbool.h>

#include "os/cpu_set.h"

struct timers_options {
	struct cpu_set cpus; // sampled while they are online
	uint64_t period_ns;
	uint64_t seed;
	bool skip_idle;
	// Periods then change as often on a large host, all its CPUs together, as on one with two.
	bool is_continuous;
};

struct timers;

// The timers tick at once, without a program, so that timers_start() falls anywhere in a period.
int timers_create(const struct timers_options *options, struct timers **out, struct error *err);
void timers_destroy(struct timers *timers);

int timers_start(struct timers *timers, int program_fd, struct error *err);
// No run of the program is in progress afterwards. Returns the time at which the ticks ended.
uint64_t timers_stop(struct timers *timers);

// Starts timers on CPUs that have come online.
void timers_follow_cpus(struct timers *timers);
// Draws new periods if that is due, and returns when to call again.
uint64_t timers_dither(struct timers *timers, uint64_t now_ns);
