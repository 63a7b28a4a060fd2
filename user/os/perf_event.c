#include "os/perf_event.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "base/scope.h"

int perf_event_open_software(struct perf_event_attr attr, int cpu)
{
	attr.type = PERF_TYPE_SOFTWARE;
	return perf_event_open_typed(attr, cpu);
}

int perf_event_open_typed(struct perf_event_attr attr, int cpu)
{
	attr.size = sizeof(attr);
	long fd = syscall(SYS_perf_event_open, &attr, cpu == PERF_THIS_THREAD ? 0 : -1, cpu, -1,
			  PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

int perf_ring_map(struct perf_ring *ring, size_t bytes)
{
	void *control = mmap(NULL, (size_t)getpagesize() + bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED, ring->fd, 0);

	if (control == MAP_FAILED)
		return -errno;
	ring->control = control;
	return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->control->data_offset + ring->control->data_size);
	close_fd(&ring->fd);
}

struct cursor perf_ring_peek(const struct perf_ring *ring, struct buffer *copy)
{
	const struct perf_event_mmap_page *control = ring->control;
	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	size_t size = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - control->data_tail;
	size_t first = control->data_tail % control->data_size;
	size_t before_wrap = MIN(size, control->data_size - first);
	uint8_t *to = VEC_GROW(copy, size);

	memcpy(to, data + first, before_wrap);
	memcpy(to + before_wrap, data, size - before_wrap);
	return cursor_over(to, size);
}

void perf_ring_consume(struct perf_ring *ring, size_t bytes)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + bytes,
			 __ATOMIC_RELEASE);
}

bool perf_record_next(struct cursor *records, struct perf_record *out)
{
	out->header = CURSOR_READ(records, struct perf_event_header);
	size_t size = out->header.size - sizeof(out->header);

	out->body = cursor_over(cursor_take(records, size), size);
	return !records->failed;
}
