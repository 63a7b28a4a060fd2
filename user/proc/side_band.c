#include "proc/side_band.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/log_limit.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/per_cpu.h"
#include "os/perf_event.h"
#include "proc/address_space.h"

#define ALL_RINGS_BYTES (4 * MIB)
#define MAX_RECORD_BYTES (PATH_MAX + 128)

// A record takes about a microsecond to write, so a flood is what takes over 2% of a CPU. Only
// records of threads and of anonymous code count, since no short-lived process needs those.
#define FLOOD_INTERVAL_NS 50000
#define FLOOD_BURST_RECORDS 2000
#define PAUSE_SECONDS 10

// PERF_FORMAT_LOST, from Linux 6.0, which older headers lack.
#define FORMAT_LOST (1U << 4)

struct cpu_ring {
	struct perf_ring perf;
	uint64_t read_ns; // when room was last made in it
	// Two counts of the records that the kernel dropped, either of which can lag.
	uint64_t lost_by_records; // PERF_RECORD_LOST waits for the next record on that CPU
	uint64_t lost_by_read;
	uint64_t busy_until_ns; // if its records had come no faster than a flood
};

// A record that has been copied out of its ring.
struct queued_record {
	uint64_t time_ns;
	size_t offset; // in `bytes`
};

struct side_band {
	int epoll_fd;
	size_t ring_bytes;
	bool is_continuous;
	bool may_pause;
	uint32_t flooding_pid; // that has just filled a ring, or 0
	uint64_t resume_ns;    // 0 unless paused
	struct log_limit flood_warning;
	struct per_cpu rings; // of struct cpu_ring
	uint64_t followed_ns; // when the online CPUs were last looked at, or NO_DEADLINE
	uint64_t gap_ns;      // the earliest that is yet to be reported, or NO_DEADLINE
	struct side_band_losses losses;
	struct buffer bytes;
	VEC(struct queued_record) queue;
};

DEFINE_AUTO(side_band);

static void note_gap(struct side_band *band, uint64_t since_ns)
{
	band->gap_ns = MIN(band->gap_ns, since_ns);
}

// Asks the kernel, which interrupts the ring's CPU. Before Linux 6.0 it does not say.
static bool may_have_lost_more(struct cpu_ring *ring)
{
	uint64_t known = MIN(ring->lost_by_read, ring->lost_by_records);
	uint64_t value_and_lost[2];

	if (read(ring->perf.fd, value_and_lost, sizeof(value_and_lost)) != sizeof(value_and_lost))
		return true;
	ring->lost_by_read = value_and_lost[1];
	return ring->lost_by_read > known;
}

static uint64_t ring_lost(const struct cpu_ring *ring)
{
	return MAX(ring->lost_by_records, ring->lost_by_read);
}

// Every record ends in its time.
static uint64_t record_time_ns(struct cursor body)
{
	cursor_take(&body, body.left - sizeof(uint64_t));
	return CURSOR_READ(&body, uint64_t);
}

static bool decode_mapping(struct cursor body, struct code_region *region)
{
	const struct perf_mmap2 *map = cursor_take(&body, sizeof(*map));

	if (!map)
		return false;
	*region = (struct code_region){
		map->start,
		map->start + map->size,
		map->file_offset,
		makedev(map->device_major, map->device_minor),
		map->inode,
		cursor_string(&body),
		.may_change = (map->protection & PROT_WRITE) || (map->flags & MAP_SHARED),
	};
	return !body.failed;
}

// False for a record that is of no interest.
static bool decode(struct perf_record record, struct process_event *event)
{
	struct cursor ids = record.body;

	event->pid = CURSOR_READ(&ids, uint32_t);
	event->parent_pid = CURSOR_READ(&ids, uint32_t);
	switch (record.header.type) {
	case PERF_RECORD_MMAP2:
		event->type = EVENT_MAP;
		return decode_mapping(record.body, &event->region);
	case PERF_RECORD_COMM:
		event->type = EVENT_EXEC;
		return record.header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type =
			record.header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_LEADER_EXIT;
		return CURSOR_READ(&ids, uint32_t) == event->pid;
	default:
		return false;
	}
}

static void watch_for_flood(struct side_band *band, struct cpu_ring *ring,
			    struct perf_record record, uint64_t time_ns)
{
	struct process_event event = { 0 };

	if (decode(record, &event) &&
	    !(event.type == EVENT_MAP && code_region_is_anonymous(&event.region)))
		return;
	ring->busy_until_ns = MAX(ring->busy_until_ns, time_ns) + FLOOD_INTERVAL_NS;
	if (ring->busy_until_ns > time_ns + (uint64_t)FLOOD_BURST_RECORDS * FLOOD_INTERVAL_NS)
		band->flooding_pid = event.pid;
}

static void queue_records(struct side_band *band, struct cpu_ring *ring, uint64_t until_ns)
{
	size_t first = band->bytes.count;
	struct cursor records = perf_ring_peek(&ring->perf, &band->bytes);
	uint64_t lost_before = ring_lost(ring);
	uint64_t nearly_full_ns = NO_DEADLINE;
	size_t taken = 0;

	for (struct perf_record record; perf_record_next(&records, &record);) {
		uint64_t time_ns = record_time_ns(record.body);

		if (time_ns > until_ns)
			break;
		VEC_PUSH(&band->queue, { time_ns, first + taken });
		taken += record.header.size;
		// The kernel reports a loss only once there is room again. A shorter record may
		// have fitted after a longer one was dropped.
		if (taken + MAX_RECORD_BYTES > band->ring_bytes)
			nearly_full_ns = MIN(nearly_full_ns, time_ns);
		// The ring filled up during the last read, or else that read has reported the gap.
		if (record.header.type == PERF_RECORD_LOST) {
			cursor_take(&record.body, sizeof(uint64_t)); // the event's id
			ring->lost_by_records += CURSOR_READ(&record.body, uint64_t);
			note_gap(band, ring->read_ns);
		} else if (band->may_pause) {
			watch_for_flood(band, ring, record, time_ns);
		}
	}
	if (taken) {
		perf_ring_consume(&ring->perf, taken);
		ring->read_ns = until_ns;
	}
	if (nearly_full_ns != NO_DEADLINE && may_have_lost_more(ring))
		note_gap(band, nearly_full_ns);
	band->losses.records += ring_lost(ring) - lost_before;
}

static int open_ring(void *context, void *object, uint32_t cpu, struct error *err)
{
	struct side_band *band = context;
	struct cpu_ring *ring = object;
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = FORMAT_LOST,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = band->is_continuous ? (uint32_t)(band->ring_bytes / 4) : 1,
	};

	ring->read_ns = monotonic_ns();
	ring->perf.fd = perf_event_open_software(attr, (int)cpu);
	if (ring->perf.fd == -EINVAL) {
		attr.read_format = 0;
		ring->perf.fd = perf_event_open_software(attr, (int)cpu);
	}
	if (ring->perf.fd < 0)
		return error_set(err, ring->perf.fd, "watch processes on CPU %u", cpu);
	int ret = perf_ring_map(&ring->perf, band->ring_bytes);

	if (ret) {
		error_set(err, ret, "map the ring of process events for CPU %u", cpu);
		return error_remedy(err, ret, "Raise `ulimit -l`, or give sonde CAP_IPC_LOCK.");
	}
	// The CPU may have run processes since the last look.
	note_gap(band, band->followed_ns);
	if (epoll_ctl(band->epoll_fd, EPOLL_CTL_ADD, ring->perf.fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return error_set(err, -errno, "watch the ring of process events for CPU %u", cpu);
	return 0;
}

// Its last records stay in the queue for the next read.
static void close_ring(void *band, void *object)
{
	struct cpu_ring *ring = object;

	if (ring->perf.control)
		queue_records(band, ring, monotonic_ns());
	perf_ring_close(&ring->perf);
}

static int follow_cpus(struct side_band *band, struct error *err)
{
	uint64_t now_ns = monotonic_ns();
	int ret = per_cpu_update(&band->rings, err);

	band->followed_ns = now_ns;
	return ret;
}

int side_band_create(size_t ring_bytes, bool is_continuous, struct side_band **out,
		     struct error *err)
{
	static const struct per_cpu_ops ops = { sizeof(struct cpu_ring), open_ring, close_ring };
	AUTO_DESTROY(side_band) struct side_band *band = NEW(struct side_band);
	size_t cpu_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

	band->may_pause = is_continuous && !ring_bytes;
	if (!ring_bytes)
		ring_bytes = CLAMP(ALL_RINGS_BYTES / cpu_count, 64 * KIB, 256 * KIB);
	band->ring_bytes = round_up_pow2(MAX(ring_bytes, MAX(8 * KIB, (size_t)getpagesize())));
	band->is_continuous = is_continuous;
	band->rings = (struct per_cpu){ &ops, .context = band };
	band->gap_ns = band->followed_ns = NO_DEADLINE;
	band->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (band->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	int ret = follow_cpus(band, err);

	if (!ret)
		*out = TAKE(band);
	return ret;
}

void side_band_destroy(struct side_band *band)
{
	if (!band)
		return;
	per_cpu_close(&band->rings);
	close_fd(&band->epoll_fd);
	VEC_FREE(&band->bytes);
	VEC_FREE(&band->queue);
	free(band);
}

int side_band_fd(const struct side_band *band)
{
	return band->epoll_fd;
}

void side_band_follow_cpus(struct side_band *band)
{
	struct error err = { 0 };

	if (monotonic_ns() < band->resume_ns)
		return;
	band->resume_ns = 0;
	if (follow_cpus(band, &err))
		log_warning("%s", err.message);
}

// The kernel prepares each record while any event asks for them, even one that is disabled.
static void pause_records(struct side_band *band)
{
	if (log_limit_allows(&band->flood_warning))
		log_warning(
			"process %u starts threads or changes its code so often that the "
			"kernel's reports of it would slow it down. sonde does without them for "
			"%d s at a time; processes that live only milliseconds may then be "
			"cut as unknown_mapping. --map-size events=256k keeps the reports on",
			band->flooding_pid, PAUSE_SECONDS);
	band->followed_ns = monotonic_ns();
	band->resume_ns = band->followed_ns + PAUSE_SECONDS * NS_PER_SEC;
	per_cpu_close(&band->rings);
	band->flooding_pid = 0;
}

static int compare_records(const void *a, const void *b)
{
	const struct queued_record *left = a;
	const struct queued_record *right = b;

	return COMPARE(left->time_ns, right->time_ns) ?: COMPARE(left->offset, right->offset);
}

size_t side_band_read(struct side_band *band, uint64_t until_ns,
		      void (*take)(void *context, const struct process_event *event), void *context)
{
	VEC_FOREACH(ring, &band->rings.entries)
		queue_records(band, ring->object, until_ns);
	if (band->flooding_pid)
		pause_records(band);
	VEC_SORT(&band->queue, compare_records);
	VEC_FOREACH(queued, &band->queue) {
		struct cursor rest = cursor_over(band->bytes.items + queued->offset,
						 band->bytes.count - queued->offset);
		struct process_event event = { .time_ns = queued->time_ns };
		struct perf_record record;

		if (perf_record_next(&rest, &record) && decode(record, &event) && event.pid)
			take(context, &event);
	}
	if (band->gap_ns != NO_DEADLINE) {
		band->losses.gaps++;
		take(context,
		     &(struct process_event){ .type = EVENT_GAP, .time_ns = band->gap_ns });
	}
	if (band->resume_ns)
		take(context,
		     &(struct process_event){ .type = EVENT_PAUSE, .time_ns = band->followed_ns });
	band->gap_ns = NO_DEADLINE;
	size_t count = band->queue.count;

	band->queue.count = 0;
	band->bytes.count = 0;
	return count;
}

struct side_band_losses side_band_losses(const struct side_band *band)
{
	return band->losses;
}
