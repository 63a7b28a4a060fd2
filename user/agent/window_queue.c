#include "agent/window_queue.h"

#include <stdlib.h>

#include "base/memory.h"

struct window_file *window_file_copy(const struct window_file *file)
{
	return mem_copy(file, sizeof(*file) + file->size);
}

size_t window_queue_push(struct window_queue *queue, struct window_file *file)
{
	size_t dropped = 0;

	for (; queue->count && queue->bytes + file->size > queue->max_bytes; dropped++)
		free(window_queue_pop(queue));
	list_append(&queue->files, &file->link);
	queue->count++;
	queue->bytes += file->size;
	return dropped;
}

struct window_file *window_queue_pop(struct window_queue *queue)
{
	struct window_file *file = LIST_ITEM(queue->files.first, struct window_file, link);

	if (file) {
		list_remove(&queue->files, &file->link);
		queue->count--;
		queue->bytes -= file->size;
	}
	return file;
}

void window_queue_free(struct window_queue *queue)
{
	while (queue->count)
		free(window_queue_pop(queue));
}
