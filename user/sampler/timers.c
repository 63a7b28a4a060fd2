#include "sampler/timers.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/cpu_event.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/vec.h"
#include "sampler/dither.h"
#include "sampler/host.h"

struct timers {
	struct timers_options options;
	struct dither dither;
	int program_fd; // negative while stopped
	VEC(struct cpu_event) events;
};

struct timers *timers_create(const struct timers_options *options)
{
	struct timers *timers = NEW(struct timers);

	timers->options = *options;
	timers->program_fd = -1;
	return timers;
}

void timers_destroy(struct timers *timers)
{
	if (!timers)
		return;
	timers_stop(timers);
	free(timers);
}

static int start_on_cpu(struct timers *timers, uint32_t cpu, struct error *err)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = timers->dither.period_ns,
		.disabled = 1,
		.exclude_idle = timers->options.skip_idle,
	};
	struct cpu_event event;
	int ret = cpu_event_open(&event, attr, cpu);

	if (ret == -ENODEV)
		return 0;
	if (!ret && (ioctl(event.fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd) ||
		     ioctl(event.fd, PERF_EVENT_IOC_ENABLE, 0)))
		ret = -errno;
	if (ret) {
		close_fd(&event.fd);
		return host_explain_refusal(err,
					    error_set(err, ret, "start a timer on CPU %u", cpu));
	}
	VEC_PUSH(&timers->events, event);
	return 0;
}

static int start_where_missing(struct timers *timers, struct error *err)
{
	struct cpu_set missing;
	int ret = cpu_set_read_online(&missing, err);

	cpu_set_intersect(&missing, &timers->options.cpus);
	VEC_FOREACH(event, &timers->events)
		cpu_set_remove(&missing, event->cpu);
	CPU_SET_FOREACH(cpu, &missing) {
		if (!ret)
			ret = start_on_cpu(timers, cpu, err);
	}
	return ret;
}

int timers_start(struct timers *timers, int program_fd, struct error *err)
{
	timers->program_fd = program_fd;
	dither_start(&timers->dither, timers->options.period_ns, timers->options.seed,
		     monotonic_ns());
	return start_where_missing(timers, err);
}

void timers_stop(struct timers *timers)
{
	// Disabling runs on the event's CPU, and holds even if a child still has the descriptor.
	VEC_FOREACH(event, &timers->events)
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
	VEC_FOREACH(event, &timers->events)
		close_fd(&event->fd);
	VEC_FREE(&timers->events);
	timers->program_fd = -1;
}

void timers_wait_out(struct timers *timers)
{
	size_t kept = 0;

	VEC_FOREACH(event, &timers->events) {
		if (cpu_event_visit(event))
			timers->events.items[kept++] = *event;
		else
			close_fd(&event->fd);
	}
	timers->events.count = kept;
}

void timers_follow_cpus(struct timers *timers)
{
	struct error err = { 0 };

	if (timers->program_fd < 0)
		return;
	// The second visit finds the timers that stopped since the one before the first.
	timers_wait_out(timers);
	timers_wait_out(timers);
	if (start_where_missing(timers, &err))
		log_warning("a CPU is not being sampled: %s", err.message);
}

uint64_t timers_dither(struct timers *timers, uint64_t now_ns)
{
	if (timers->program_fd < 0)
		return NO_DEADLINE;
	if (now_ns >= timers->dither.end_ns) {
		dither_next(&timers->dither, now_ns);
		VEC_FOREACH(event, &timers->events)
			ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &timers->dither.period_ns);
	}
	return timers->dither.end_ns;
}
