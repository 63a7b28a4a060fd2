#include "source/hits/counters.h"

#include "base/scope.h"
#include "sampler/host.h"

#define MAX_RAW_DIGITS 16

const struct counter counters[] = {
	{ "faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "cycles", "the processor's cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", "instructions that were run", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-misses", "misses, usually of the last cache", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_CACHE_MISSES },
	{ "branch-misses", "branches that were predicted wrongly", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_MISSES },
	{ 0 },
};

bool counter_find(const char *name, struct perf_event_attr *attr)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	for (const struct counter *counter = counters; counter->name; counter++) {
		*attr = (struct perf_event_attr){ counter->type, .config = counter->config };
		if (!strcmp(name, counter->name))
			return true;
	}
	if (!digits || digits > MAX_RAW_DIGITS || name[1 + digits])
		return false;
	*attr = (struct perf_event_attr){ PERF_TYPE_RAW, .config = strtoull(name + 1, NULL, 16) };
	return true;
}

bool counter_is_hardware(const char *name)
{
	struct perf_event_attr attr;

	return counter_find(name, &attr) && attr.type != PERF_TYPE_SOFTWARE;
}

int counter_check(const char *name, struct error *err)
{
	struct perf_event_attr attr = { 0 };

	counter_find(name, &attr);
	attr.sample_period = UINT32_MAX;
	attr.disabled = attr.exclude_kernel = true;
	AUTO_CLOSE int fd = perf_event_open_typed(attr, PERF_THIS_THREAD);

	if (fd >= 0)
		return 0;
	if (fd != -ENOENT && fd != -EOPNOTSUPP && fd != -ENODEV && fd != -EINVAL)
		return host_explain_refusal(err, error_set(err, fd, "open the counter '%s'", name));
	error_say(err, fd, "this host has no hardware counter '%s' that can be sampled", name);
	return error_remedy(err, fd,
			    "Most virtual machines have none. -e cpu works everywhere, and `sonde "
			    "events` lists what works here.");
}
