#include "proc/process_memory.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "proc/timed_read.h"

#define PAGE_BYTES 4096
#define MAX_KEPT_PAGES 4096

static void drop_pages(struct process_memory *memory)
{
	HASHMAP_FOREACH(entry, &memory->pages)
		free(entry->value);
	hashmap_free(&memory->pages);
}

void process_memory_free(struct process_memory *memory)
{
	drop_pages(memory);
	if (memory->pid)
		close_fd(&memory->fd);
}

void process_memory_choose(struct process_memory *memory, uint32_t pid, uint32_t tid)
{
	if (pid != memory->pid) {
		process_memory_free(memory);
		*memory = (struct process_memory){ .pid = pid, .fd = -1 };
	}
	memory->tid = tid;
}

bool process_memory_read(struct process_memory *memory, uint64_t process_addr, void *to,
			 size_t size)
{
	if (memory->has_stalled)
		return false;
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", memory->tid);
	ssize_t got = timed_read(&(struct read_request){ memory->tid, path, process_addr, size,
							 .kept_fd = &memory->fd },
				 to);

	memory->error = (int)MIN(got, 0);
	memory->has_stalled = got == -ETIMEDOUT;
	return got == (ssize_t)size;
}

static const uint8_t *find_page(struct process_memory *memory, uint64_t process_addr)
{
	const uint8_t *known = hashmap_get(&memory->pages, process_addr);
	uint8_t bytes[PAGE_BYTES];

	if (known || !process_memory_read(memory, process_addr, bytes, sizeof(bytes)))
		return known;
	if (memory->pages.count == MAX_KEPT_PAGES)
		drop_pages(memory);
	uint8_t *page = mem_copy(bytes, sizeof(bytes));

	hashmap_put(&memory->pages, process_addr, page);
	return page;
}

bool process_memory_read_kept(struct process_memory *memory, uint64_t process_addr, void *to,
			      size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (process_addr + done) % PAGE_BYTES;
		const uint8_t *page = find_page(memory, process_addr + done - within);

		if (!page)
			return false;
		part = MIN(size - done, PAGE_BYTES - within);
		memcpy((uint8_t *)to + done, page + within, part);
	}
	return true;
}
