#include "sampler/time_log.h"

#include "base/clock.h"
#include "base/numbers.h"

#define SPARE_INTERVALS 3
#define SPARE_ENTRIES 64

uint32_t time_log_size(uint32_t frequency_hz, uint64_t drain_interval_ns)
{
	return (uint32_t)round_up_pow2(
		SPARE_INTERVALS * drain_interval_ns * frequency_hz / NS_PER_SEC + SPARE_ENTRIES);
}

void time_log_free(struct time_log *log)
{
	free(log->read_counts);
	VEC_FREE(&log->taken);
	VEC_FREE(&log->times_ns);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(log_count_id(*(const __u64 *)a), log_count_id(*(const __u64 *)b));
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void take_ring(struct time_log *log, size_t ring, bool is_second_set)
{
	const __u64 *entries = log->entries + ring * log->ring_entries;
	uint64_t end = __atomic_load_n(&log->counters[ring].logged, __ATOMIC_ACQUIRE);
	uint64_t *at = &log->read_counts[ring];

	// A ring that has gone round has given one id to several counts, so none of it is used.
	if (end - *at >= log->ring_entries)
		*at = end;
	for (; *at < end; ++*at) {
		__u64 entry = __atomic_load_n(&entries[*at % log->ring_entries], __ATOMIC_RELAXED);

		if (!(entry & LOG_SECOND_SET) == is_second_set)
			break;
		VEC_PUSH(&log->taken, entry);
	}
}

void time_log_take(struct time_log *log, bool is_second_set)
{
	if (!log->read_counts)
		log->read_counts = mem_alloc(log->ring_count, sizeof(*log->read_counts));
	log->taken.count = 0;
	for (size_t ring = 0; log->ring_entries && ring < log->ring_count; ring++)
		take_ring(log, ring, is_second_set);
	VEC_SORT(&log->taken, compare_ids);
}

const uint64_t *time_log_find(struct time_log *log, const struct count_value *count)
{
	// A CPU may have taken its time just before the one that made the count.
	uint64_t since_ns = count->first_ns - MIN(count->first_ns, NS_PER_SEC);
	size_t first = 0;

	for (size_t end = log->taken.count; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (log_count_id(log->taken.items[middle]) < count->id)
			first = middle + 1;
		else
			end = middle;
	}
	log->times_ns.count = 0;
	for (; first < log->taken.count && log_count_id(log->taken.items[first]) == count->id;
	     first++)
		VEC_PUSH(&log->times_ns, log_time_ns(log->taken.items[first], since_ns));
	VEC_SORT(&log->times_ns, compare_times);
	return log->times_ns.count == count->count ? log->times_ns.items : NULL;
}
