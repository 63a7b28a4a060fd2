#include "source/cpu/timers.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/per_cpu.h"
#include "os/perf_event.h"
#include "sampler/host.h"
#include "source/cpu/dither.h"

// Each CPU dithers by itself. If all CPUs ticked together, a tick would delay a client on one CPU
// just as its server was sampled on another, and the server would be found idle too often.
struct cpu_timers {
	uint32_t cpu;
	struct dither dither;
	size_t count;
	int fds[DITHER_MAX_TIMERS];
};

struct timers {
	struct timers_options options;
	uint32_t stretch_factor;
	uint64_t dither_ns; // when the first stretch ends
	int program_fd;	    // negative until the start
	bool is_stopped;
	struct per_cpu cpus; // of struct cpu_timers
};

DEFINE_AUTO(timers);

static int attach(const struct timers *timers, const struct cpu_timers *cpu, struct error *err)
{
	for (size_t i = 0; i < cpu->count && timers->program_fd >= 0; i++) {
		if (ioctl(cpu->fds[i], PERF_EVENT_IOC_SET_BPF, timers->program_fd))
			return error_set(err, -errno, "attach to a timer on CPU %u", cpu->cpu);
	}
	return 0;
}

static int open_cpu(void *context, void *object, uint32_t number, struct error *err)
{
	struct timers *timers = context;
	struct cpu_timers *cpu = object;

	cpu->cpu = number;
	dither_start(&cpu->dither, timers->options.period_ns, timers->stretch_factor,
		     hash_u64(timers->options.seed + number), monotonic_ns());
	while (cpu->count < dither_timer_count(timers->options.period_ns)) {
		const struct perf_event_attr attr = {
			.config = PERF_COUNT_SW_CPU_CLOCK,
			.sample_period = cpu->dither.periods_ns[cpu->count],
			.exclude_idle = timers->options.skip_idle,
		};
		int fd = perf_event_open_software(attr, (int)number);

		if (fd < 0) {
			host_explain_refusal(err,
					     error_set(err, fd, "start a timer on CPU %u", number));
			return fd;
		}
		cpu->fds[cpu->count++] = fd;
	}
	timers->dither_ns = 0;
	return attach(timers, cpu, err);
}

static void close_cpu(void *context __attribute__((unused)), void *object)
{
	struct cpu_timers *cpu = object;

	for (size_t i = 0; i < cpu->count; i++)
		close(cpu->fds[i]);
}

int timers_create(const struct timers_options *options, struct timers **out, struct error *err)
{
	static const struct per_cpu_ops ops = { sizeof(struct cpu_timers), open_cpu, close_cpu };
	AUTO_DESTROY(timers) struct timers *timers = NEW(struct timers);
	long cpu_count = MIN(cpu_set_count(&options->cpus), sysconf(_SC_NPROCESSORS_ONLN));

	timers->options = *options;
	timers->stretch_factor = options->is_continuous ? (uint32_t)MAX(cpu_count / 2, 1) : 1;
	timers->program_fd = -1;
	timers->cpus = (struct per_cpu){ &ops, timers, .wanted = &timers->options.cpus };
	int ret = per_cpu_update(&timers->cpus, err);

	if (!ret)
		*out = TAKE(timers);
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
	VEC_FOREACH(entry, &timers->cpus.entries) {
		struct cpu_timers *cpu = entry->object;

		ret = ret ?: attach(timers, cpu, err);
		dither_prolong(&cpu->dither, monotonic_ns());
	}
	return ret;
}

uint64_t timers_stop(struct timers *timers)
{
	// Disabling runs on the event's CPU, and holds even if a child still has the descriptor.
	VEC_FOREACH(entry, &timers->cpus.entries) {
		const struct cpu_timers *cpu = entry->object;

		for (size_t i = 0; i < cpu->count; i++)
			ioctl(cpu->fds[i], PERF_EVENT_IOC_DISABLE, 0);
	}
	uint64_t stop_ns = monotonic_ns();

	per_cpu_close(&timers->cpus);
	timers->is_stopped = true;
	return stop_ns;
}

void timers_follow_cpus(struct timers *timers)
{
	struct error err = { 0 };

	if (!timers->is_stopped && per_cpu_update(&timers->cpus, &err))
		log_warning("a CPU is not being sampled: %s", err.message);
}

uint64_t timers_dither(struct timers *timers, uint64_t now_ns)
{
	if (now_ns < timers->dither_ns)
		return timers->dither_ns;
	timers->dither_ns = NO_DEADLINE;
	VEC_FOREACH(entry, &timers->cpus.entries) {
		struct cpu_timers *cpu = entry->object;

		if (now_ns >= cpu->dither.end_ns) {
			dither_next(&cpu->dither, monotonic_ns());
			for (size_t i = 0; i < cpu->count; i++)
				ioctl(cpu->fds[i], PERF_EVENT_IOC_PERIOD,
				      &cpu->dither.periods_ns[i]);
		}
		timers->dither_ns = MIN(timers->dither_ns, cpu->dither.end_ns);
	}
	return timers->dither_ns;
}
