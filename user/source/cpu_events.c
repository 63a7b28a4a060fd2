#include "source/cpu_events.h"

#include <sys/ioctl.h>

#include "base/log.h"
#include "base/scope.h"
#include "sampler/host.h"

static int open_cpu(void *context, void *object, uint32_t cpu, struct error *err)
{
	const struct cpu_events *events = context;
	int fd = *(int *)object = perf_event_open_typed(events->attr, (int)cpu);

	if (fd < 0)
		return host_explain_refusal(err,
					    error_set(err, fd, "open the event on CPU %u", cpu));
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fd))
		return error_set(err, -errno, "attach to the event on CPU %u", cpu);
	return 0;
}

static void close_cpu(void *context __attribute__((unused)), void *fd)
{
	// This holds even if a child still has the descriptor.
	ioctl(*(int *)fd, PERF_EVENT_IOC_DISABLE, 0);
	close_fd(fd);
}

int cpu_events_start(struct cpu_events *events, struct perf_event_attr attr, int program_fd,
		     const struct cpu_set *cpus, struct error *err)
{
	static const struct per_cpu_ops ops = { sizeof(int), open_cpu, close_cpu };

	*events = (struct cpu_events){ attr, program_fd, { &ops, events, .wanted = cpus } };
	return per_cpu_update(&events->cpus, err);
}

void cpu_events_stop(struct cpu_events *events)
{
	per_cpu_close(&events->cpus);
	events->cpus.ops = NULL;
}

void cpu_events_follow(struct cpu_events *events)
{
	struct error err = { 0 };

	if (events->cpus.ops && per_cpu_update(&events->cpus, &err))
		log_warning("a CPU is not being sampled: %s", err.message);
}
