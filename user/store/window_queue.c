#include "store/window_queue.h"

#include "base/clock.h"

struct window_file *window_file_create(const struct profile *window, const struct buffer *bytes)
{
	struct window_file *file = mem_alloc(1, sizeof(*file) + bytes->count);

	file->time_ns = window->time_ns;
	file->duration_ns = window->duration_ns;
	file->closed_ns = monotonic_ns();
	file->size = bytes->count;
	memcpy(file->bytes, bytes->items, bytes->count);
	return file;
}

size_t window_queue_push(struct window_queue *queue, struct window_file *file)
{
	size_t dropped = 0;

	for (; queue->files.first && queue->bytes + file->size > queue->max_bytes; dropped++)
		free(window_queue_pop(queue));
	list_append(&queue->files, &file->link);
	queue->bytes += file->size;
	return dropped;
}

struct window_file *window_queue_pop(struct window_queue *queue)
{
	struct window_file *file = LIST_ITEM(queue->files.first, struct window_file, link);

	if (file) {
		list_remove(&queue->files, &file->link);
		queue->bytes -= file->size;
	}
	return file;
}

void window_queue_free(struct window_queue *queue)
{
	while (queue->files.first)
		free(window_queue_pop(queue));
}
