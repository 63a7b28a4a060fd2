#include "sampler/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/hashmap.h"
#include "base/vec.h"

// What one CPU has sent for its next sample.
struct pending_stack {
	__u64 time_ns;
	VEC(struct stack_page_record) pages;
	VEC(__u64) interpreted_frames;
};

struct sample_ring {
	struct ring_buffer *buffer;
	struct hashmap stack_by_cpu;
	// During a read.
	struct sample_sink sink;
	__u64 period_ns;
	size_t left;
};

static struct pending_stack *stack_for(struct sample_ring *ring, const struct record_header *header)
{
	struct pending_stack *stack = hashmap_get(&ring->stack_by_cpu, header->cpu);

	if (!stack) {
		stack = NEW(struct pending_stack);
		hashmap_put(&ring->stack_by_cpu, header->cpu, stack);
	}
	// It is of an earlier sample, perhaps one whose own record found no room.
	if (stack->time_ns != header->time_ns)
		stack->pages.count = stack->interpreted_frames.count = 0;
	stack->time_ns = header->time_ns;
	return stack;
}

static void take_sample(struct sample_ring *ring, const struct sample_record *record)
{
	const struct pending_stack *stack = stack_for(ring, &record->header);
	__u64 time_ns = record->header.time_ns;
	struct raw_sample sample = {
		.key = record->key,
		.value = { 1, ring->period_ns, time_ns, time_ns },
		.user_frames = record->frames,
		.user_frame_count = record->user_frame_count,
		.kernel_frames = record->frames + record->user_frame_count,
		.kernel_frame_count = record->kernel_frame_count,
		.interpreted_frames = stack->interpreted_frames.items,
		.interpreted_frame_count = stack->interpreted_frames.count,
		.record = record,
		.stack_pages = stack->pages.items,
		.stack_page_count = stack->pages.count,
	};

	ring->sink.take(ring->sink.context, &sample);
}

static int take_record(void *context, void *bytes, size_t size __attribute__((unused)))
{
	struct sample_ring *ring = context;
	const struct record_header *header = bytes;
	const struct interpreted_record *interpreted = bytes;

	switch ((enum record_type)header->type) {
	case RECORD_STACK_PAGE:
		VEC_APPEND(&stack_for(ring, header)->pages, bytes, 1);
		return 0;
	case RECORD_INTERPRETED:
		VEC_APPEND(&stack_for(ring, header)->interpreted_frames, interpreted->frames,
			   interpreted->frame_count);
		return 0;
	case RECORD_SAMPLE:
		take_sample(ring, bytes);
		break;
	case RECORD_CGROUP:
		ring->sink.take_cgroup(ring->sink.context, bytes);
		break;
	case RECORD_PYTHON_PIECE:
		ring->sink.take_python_piece(ring->sink.context, bytes);
		break;
	case RECORD_WAIT:
		ring->sink.take_wait(ring->sink.context, bytes);
		break;
	}
	return --ring->left ? 0 : -EAGAIN;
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
	HASHMAP_FOREACH(entry, &ring->stack_by_cpu) {
		struct pending_stack *stack = entry->value;

		VEC_FREE(&stack->pages);
		VEC_FREE(&stack->interpreted_frames);
		free(stack);
	}
	hashmap_free(&ring->stack_by_cpu);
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
	ring->sink = sink;
	ring->period_ns = period_ns;
	ring->left = limit;
	ring_buffer__consume(ring->buffer);
	return limit - ring->left;
}
