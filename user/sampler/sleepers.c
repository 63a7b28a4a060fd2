#include "sampler/sleepers.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/scope.h"
#include "sampler/skeleton.h"

// Walks take microseconds, so a gap between them comes soon unless one has been preempted.
#define MAX_WAIT_OUT_NS (100 * NS_PER_MS)

void sleepers_choose_cpus(struct sleepers *sleepers, const struct cpu_set *cpus)
{
	CPU_SET_FOREACH(cpu, cpus)
		bpf_map_update_elem(bpf_map__fd(sleepers->bpf->maps.target_cpus), &(__u32){ cpu },
				    &(__u32){ 1 }, BPF_ANY);
}

void sleepers_start(struct sleepers *sleepers, uint64_t now_ns)
{
	__atomic_store_n(&sleepers->bpf->bss->off_cpu_start_ns, now_ns, __ATOMIC_SEQ_CST);
}

void sleepers_stop(struct sleepers *sleepers, uint64_t now_ns)
{
	__atomic_store_n(&sleepers->bpf->bss->off_cpu_stop_ns, now_ns, __ATOMIC_SEQ_CST);
}

void sleepers_wait_out(const struct sleepers *sleepers)
{
	uint64_t deadline_ns = monotonic_ns() + MAX_WAIT_OUT_NS;

	while (__atomic_load_n(&sleepers->bpf->bss->off_cpu_walks_running, __ATOMIC_SEQ_CST) &&
	       monotonic_ns() < deadline_ns)
		usleep(10);
}

int sleepers_list(struct sleepers *sleepers,
		  void (*take)(void *context, const struct sleeper_record *record), void *context,
		  struct error *err)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(sleepers->bpf->links.list_sleepers));
	struct sleeper_record record;

	for (size_t filled = 0; fd >= 0;) {
		ssize_t got = read(fd, (char *)&record + filled, sizeof(record) - filled);

		if (!got)
			return 0;
		// The kernel gives up for a moment after very many tasks that gave nothing.
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			break;
		filled += got > 0 ? (size_t)got : 0;
		if (filled == sizeof(record)) {
			take(context, &record);
			filled = 0;
		}
	}
	return error_set(err, -errno, "list the threads that are asleep");
}

bool sleepers_have_stayed(const struct sleepers *sleepers, const struct sleeper_record *record)
{
	const struct wait_record *wait = &record->wait;
	struct sleeper now;

	return !bpf_map_lookup_elem(bpf_map__fd(sleepers->bpf->maps.sleepers), &record->key,
				    &now) &&
	       ((wait->since_ns && now.since_ns == wait->since_ns) ||
		(wait->ticket && now.owed_ticket == wait->ticket));
}
