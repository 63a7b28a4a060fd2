#include "source/cpu/timers.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/vec.h"
#include "os/cpu_event.h"
#include "sampler/host.h"
#include "source/cpu/dither.h"

// Each CPU dithers by itself. If their ticks came together, one CPU's would hold up a client just
// as the next CPU's looked at its server, and would find that idle too often.
struct cpu_timers {
	struct dither dither;
	struct cpu_event events[DITHER_MAX_TIMERS];
};

struct timers {
	struct timers_options options;
	size_t count;	    // on each CPU; 0 once stopped
	uint64_t dither_ns; // when the first stretch ends
	int program_fd;	    // negative until the start
	VEC(struct cpu_timers) cpus;
};

static void close_cpu(const struct timers *timers, struct cpu_timers *cpu)
{
	for (size_t i = 0; i < timers->count; i++)
		close_fd(&cpu->events[i].fd);
}

static int attach(const struct timers *timers, const struct cpu_timers *cpu, struct error *err)
{
	for (size_t i = 0; i < timers->count && timers->program_fd >= 0; i++) {
		if (ioctl(cpu->events[i].fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd))
			return error_set(err, -errno, "attach to a timer on CPU %u",
					 cpu->events[i].cpu);
	}
	return 0;
}

static int open_cpu(struct timers *timers, uint32_t number, struct error *err)
{
	struct cpu_timers cpu;
	int ret = 0;

	dither_start(&cpu.dither, timers->options.period_ns,
		     hash_u64(timers->options.seed + number), monotonic_ns());
	for (size_t i = 0; i < timers->count; i++) {
		const struct perf_event_attr attr = {
			.config = PERF_COUNT_SW_CPU_CLOCK,
			.sample_period = cpu.dither.periods_ns[i],
			.exclude_idle = timers->options.skip_idle,
		};

		cpu.events[i].fd = -1;
		ret = ret ?: cpu_event_open(&cpu.events[i], attr, number);
	}
	if (ret && ret != -ENODEV)
		host_explain_refusal(err, error_set(err, ret, "start a timer on CPU %u", number));
	if (ret || (ret = attach(timers, &cpu, err))) {
		close_cpu(timers, &cpu);
		return ret == -ENODEV ? 0 : ret;
	}
	VEC_PUSH(&timers->cpus, cpu);
	timers->dither_ns = 0;
	return 0;
}

static int open_where_missing(struct timers *timers, struct error *err)
{
	struct cpu_set missing;
	int ret = cpu_set_read_online(&missing, err);

	cpu_set_intersect(&missing, &timers->options.cpus);
	VEC_FOREACH(cpu, &timers->cpus)
		cpu_set_remove(&missing, cpu->events[0].cpu);
	CPU_SET_FOREACH(cpu, &missing)
		ret = ret ?: open_cpu(timers, cpu, err);
	return ret;
}

int timers_create(const struct timers_options *options, struct timers **out, struct error *err)
{
	struct timers *timers = NEW(struct timers);

	timers->options = *options;
	timers->program_fd = -1;
	timers->count = dither_timer_count(options->period_ns);
	int ret = open_where_missing(timers, err);

	if (ret)
		timers_destroy(timers);
	else
		*out = timers;
	return ret;
}

void timers_destroy(struct timers *timers)
{
	if (!timers)
		return;
	timers_stop(timers);
	free(timers);
}

int timers_start(struct timers *timers, int program_fd, struct error *err)
{
	int ret = 0;

	timers->program_fd = program_fd;
	VEC_FOREACH(cpu, &timers->cpus) {
		ret = ret ?: attach(timers, cpu, err);
		dither_prolong(&cpu->dither, monotonic_ns());
	}
	return ret;
}

uint64_t timers_stop(struct timers *timers)
{
	// Disabling runs on the event's CPU, and holds even if a child still has the descriptor.
	VEC_FOREACH(cpu, &timers->cpus) {
		for (size_t i = 0; i < timers->count; i++)
			ioctl(cpu->events[i].fd, PERF_EVENT_IOC_DISABLE, 0);
	}
	uint64_t stop_ns = monotonic_ns();

	VEC_FOREACH(cpu, &timers->cpus)
		close_cpu(timers, cpu);
	VEC_FREE(&timers->cpus);
	timers->count = 0;
	return stop_ns;
}

static void keep_cpus_that(struct timers *timers, bool (*is_online)(struct cpu_event *))
{
	size_t kept = 0;

	VEC_FOREACH(cpu, &timers->cpus) {
		if (is_online(&cpu->events[0]))
			timers->cpus.items[kept++] = *cpu;
		else
			close_cpu(timers, cpu);
	}
	timers->cpus.count = kept;
}

void timers_wait_out(struct timers *timers)
{
	keep_cpus_that(timers, cpu_event_visit);
}

void timers_follow_cpus(struct timers *timers)
{
	struct error err = { 0 };

	if (!timers->count)
		return;
	keep_cpus_that(timers, cpu_event_still_runs);
	if (open_where_missing(timers, &err))
		log_warning("a CPU is not being sampled: %s", err.message);
}

uint64_t timers_dither(struct timers *timers, uint64_t now_ns)
{
	if (now_ns < timers->dither_ns)
		return timers->dither_ns;
	timers->dither_ns = NO_DEADLINE;
	VEC_FOREACH(cpu, &timers->cpus) {
		if (now_ns >= cpu->dither.end_ns) {
			dither_next(&cpu->dither, monotonic_ns());
			for (size_t i = 0; i < timers->count; i++)
				ioctl(cpu->events[i].fd, PERF_EVENT_IOC_PERIOD,
				      &cpu->dither.periods_ns[i]);
		}
		timers->dither_ns = MIN(timers->dither_ns, cpu->dither.end_ns);
	}
	return timers->dither_ns;
}
