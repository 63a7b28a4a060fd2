#include "proc/side_band.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/cpu_event.h"
#include "os/cpu_set.h"

#define ALL_RINGS_BYTES (4 * MIB)
#define MAX_RECORD_BYTES (PATH_MAX + 128)

struct cpu_ring {
	struct cpu_event event;
	struct perf_event_mmap_page *control;
	uint64_t read_ns;   // when room was last made in it
	uint64_t told_lost; // by its own records, which wait for the next event on that CPU
	bool is_offline;
};

// A record that has been copied out of its ring.
struct queued_record {
	uint64_t time_ns;
	size_t offset; // in `bytes`
};

struct side_band {
	int epoll_fd;
	size_t ring_bytes;
	VEC(struct cpu_ring) rings;
	uint64_t followed_ns; // when the online CPUs were last looked at
	uint64_t gap_ns;      // the earliest that is yet to be reported, or NO_DEADLINE
	uint64_t lost;	      // by rings that are closed
	uint64_t gaps;
	struct buffer bytes;
	VEC(struct queued_record) queue;
};

DEFINE_AUTO(side_band);

static size_t mapped_bytes(const struct side_band *band)
{
	return band->ring_bytes + (size_t)getpagesize();
}

static int open_ring(struct side_band *band, uint32_t cpu, struct error *err)
{
	const struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	struct cpu_ring ring = { .read_ns = monotonic_ns() };
	int ret = cpu_event_open(&ring.event, attr, cpu);

	if (ret)
		return ret == -ENODEV ? 0 : error_set(err, ret, "watch processes on CPU %u", cpu);
	ring.control = mmap(NULL, mapped_bytes(band), PROT_READ | PROT_WRITE, MAP_SHARED,
			    ring.event.fd, 0);
	if (ring.control == MAP_FAILED) {
		ret = error_set(err, -errno, "map the ring of process events for CPU %u", cpu);
		close(ring.event.fd);
		return error_remedy(err, ret, "Raise `ulimit -l`, or give sonde CAP_IPC_LOCK.");
	}
	VEC_PUSH(&band->rings, ring);
	if (epoll_ctl(band->epoll_fd, EPOLL_CTL_ADD, ring.event.fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return error_set(err, -errno, "watch the ring of process events for CPU %u", cpu);
	return 0;
}

static int open_missing_rings(struct side_band *band, struct error *err)
{
	struct cpu_set missing;

	band->followed_ns = monotonic_ns();
	int ret = cpu_set_read_online(&missing, err);

	VEC_FOREACH(ring, &band->rings) {
		if (!ring->is_offline)
			cpu_set_remove(&missing, ring->event.cpu);
	}
	CPU_SET_FOREACH(cpu, &missing) {
		if (!ret)
			ret = open_ring(band, cpu, err);
	}
	return ret;
}

int side_band_create(size_t ring_bytes, struct side_band **out, struct error *err)
{
	AUTO_DESTROY(side_band) struct side_band *band = NEW(struct side_band);
	size_t cpu_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

	if (!ring_bytes)
		ring_bytes = CLAMP(ALL_RINGS_BYTES / cpu_count, 64 * KIB, 256 * KIB);
	band->ring_bytes = round_up_pow2(MAX(ring_bytes, MAX(8 * KIB, (size_t)getpagesize())));
	band->gap_ns = NO_DEADLINE;
	band->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (band->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	int ret = open_missing_rings(band, err);

	if (!ret)
		*out = TAKE(band);
	return ret;
}

static uint64_t ring_lost(const struct cpu_ring *ring)
{
	return MAX(ring->told_lost, ring->event.lost);
}

static void close_ring(struct side_band *band, struct cpu_ring *ring)
{
	band->lost += ring_lost(ring);
	munmap(ring->control, mapped_bytes(band));
	close(ring->event.fd);
}

void side_band_destroy(struct side_band *band)
{
	if (!band)
		return;
	VEC_FOREACH(ring, &band->rings)
		close_ring(band, ring);
	close_fd(&band->epoll_fd);
	VEC_FREE(&band->rings);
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
	// A ring that stopped just before the last call was not found out then.
	uint64_t before_ns =
		band->followed_ns - MIN(band->followed_ns, CPU_EVENT_MAX_STANDSTILL_NS);
	struct error err = { 0 };
	size_t kept = 0;

	// A ring that went offline is closed at the next call, by when it has been read.
	VEC_FOREACH(ring, &band->rings) {
		if (ring->is_offline) {
			close_ring(band, ring);
			continue;
		}
		ring->is_offline = !cpu_event_still_runs(&ring->event);
		band->rings.items[kept++] = *ring;
	}
	band->rings.count = kept;
	if (open_missing_rings(band, &err))
		log_warning("%s", err.message);
	if (band->rings.count > kept)
		band->gap_ns = MIN(band->gap_ns, before_ns);
}

static void copy_out(const struct side_band *band, const struct cpu_ring *ring, uint64_t position,
		     void *out, size_t size)
{
	const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
	size_t offset = position % band->ring_bytes;
	size_t before_wrap = MIN(size, band->ring_bytes - offset);

	memcpy(out, data + offset, before_wrap);
	memcpy((uint8_t *)out + before_wrap, data, size - before_wrap);
}

static bool may_have_dropped(const struct side_band *band, uint64_t used_bytes)
{
	return used_bytes + MAX_RECORD_BYTES > band->ring_bytes;
}

static void queue_records(struct side_band *band, struct cpu_ring *ring, uint64_t until_ns)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = ring->control->data_tail;
	uint64_t tail = first;
	uint64_t crowded_ns = NO_DEADLINE;

	for (struct perf_event_header header; tail < head; tail += header.size) {
		struct queued_record record = { .offset = band->bytes.count };

		copy_out(band, ring, tail, &header, sizeof(header));
		copy_out(band, ring, tail + header.size - sizeof(uint64_t), &record.time_ns,
			 sizeof(uint64_t));
		if (record.time_ns > until_ns)
			break;
		// The kernel tells of a loss only once there is room again. A shorter record may
		// have fitted after a longer one was dropped.
		if (may_have_dropped(band, tail + header.size - first))
			crowded_ns = MIN(crowded_ns, record.time_ns);
		// It filled up during the last read, or else that read has reported the gap.
		if (header.type == PERF_RECORD_LOST) {
			uint64_t id_and_count[2];

			copy_out(band, ring, tail + sizeof(header), id_and_count,
				 sizeof(id_and_count));
			ring->told_lost += id_and_count[1];
			band->gap_ns = MIN(band->gap_ns, ring->read_ns);
		}
		copy_out(band, ring, tail, VEC_GROW(&band->bytes, header.size), header.size);
		VEC_PUSH(&band->queue, record);
	}
	if (tail != first) {
		__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
		ring->read_ns = until_ns;
	}
	if (crowded_ns == NO_DEADLINE)
		return;
	uint64_t lost = ring->event.lost;

	// From Linux 6.0 the kernel says at once whether it has dropped any.
	if (!cpu_event_visit(&ring->event) || !ring->event.counts_lost ||
	    ring->event.lost != lost || lost > ring->told_lost)
		band->gap_ns = MIN(band->gap_ns, crowded_ns);
}

static void decode_mapping(struct cursor *cursor, struct code_region *region)
{
	region->start = CURSOR_READ(cursor, uint64_t);
	region->end = region->start + CURSOR_READ(cursor, uint64_t);
	region->file_offset = CURSOR_READ(cursor, uint64_t);
	uint32_t device_major = CURSOR_READ(cursor, uint32_t);

	region->device = makedev(device_major, CURSOR_READ(cursor, uint32_t));
	region->inode = CURSOR_READ(cursor, uint64_t);
	cursor_take(cursor, 16); // the inode's generation, the protection and the flags
	region->path = cursor_string(cursor);
}

// False for a record that is of no interest.
static bool decode(const uint8_t *bytes, struct process_event *event)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	struct cursor cursor = cursor_over(bytes + sizeof(header), header.size - sizeof(header));

	event->pid = CURSOR_READ(&cursor, uint32_t);
	event->parent_pid = CURSOR_READ(&cursor, uint32_t);
	switch (header.type) {
	case PERF_RECORD_MMAP2:
		event->type = EVENT_MAP;
		decode_mapping(&cursor, &event->region);
		return !cursor.failed;
	case PERF_RECORD_COMM:
		event->type = EVENT_EXEC;
		return header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_LEADER_EXIT;
		return CURSOR_READ(&cursor, uint32_t) == event->pid;
	default:
		return false;
	}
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
	VEC_FOREACH(ring, &band->rings)
		queue_records(band, ring, until_ns);
	VEC_SORT(&band->queue, compare_records);
	VEC_FOREACH(record, &band->queue) {
		struct process_event event = { .time_ns = record->time_ns };

		if (decode(band->bytes.items + record->offset, &event) && event.pid)
			take(context, &event);
	}
	if (band->gap_ns != NO_DEADLINE) {
		band->gaps++;
		take(context,
		     &(struct process_event){ .type = EVENT_GAP, .time_ns = band->gap_ns });
	}
	band->gap_ns = NO_DEADLINE;
	size_t count = band->queue.count;

	band->queue.count = 0;
	band->bytes.count = 0;
	return count;
}

struct side_band_losses side_band_losses(const struct side_band *band)
{
	uint64_t lost = band->lost;

	VEC_FOREACH(ring, &band->rings)
		lost += ring_lost(ring);
	return (struct side_band_losses){ lost, band->gaps };
}
