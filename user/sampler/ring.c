#include "sampler/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/records.h"

// One read ends after this, so that samples that are slow to handle cannot starve the caller.
#define MAX_READ_NS (20 * NS_PER_MS)

struct sample_ring {
	struct ring_buffer *buffer;
	struct record_reader reader;
	// During a read.
	size_t left;
	uint64_t deadline_ns;
};

static int take_record(void *context, void *bytes, size_t size __attribute__((unused)))
{
	struct sample_ring *ring = context;

	if (!record_reader_take(&ring->reader, bytes))
		return 0;
	return --ring->left && monotonic_ns() < ring->deadline_ns ? 0 : -EAGAIN;
}

int sample_ring_create(int map_fd, struct sample_ring **out, struct error *err)
{
	struct sample_ring *ring = NEW(struct sample_ring);

	ring->buffer = ring_buffer__new(map_fd, take_record, ring, NULL);
	if (!ring->buffer) {
		int code = -errno;

		free(ring);
		return error_set(err, code, "map the BPF ring");
	}
	*out = ring;
	return 0;
}

void sample_ring_destroy(struct sample_ring *ring)
{
	if (!ring)
		return;
	record_reader_free(&ring->reader);
	ring_buffer__free(ring->buffer);
	free(ring);
}

int sample_ring_fd(const struct sample_ring *ring)
{
	return ring_buffer__epoll_fd(ring->buffer);
}

size_t sample_ring_read(struct sample_ring *ring, size_t limit, struct sample_sink sink,
			__u64 period_ns)
{
	ring->reader.sink = sink;
	ring->reader.period_ns = period_ns;
	ring->deadline_ns = monotonic_ns() + MAX_READ_NS;
	ring->left = limit;
	ring_buffer__consume(ring->buffer);
	return limit - ring->left;
}
