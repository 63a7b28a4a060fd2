#include "source/memory/residence.h"

#include "base/numbers.h"
#include "proc/timed_read.h"

#define ENTRIES_PER_READ 512
#define PAGE_IS_PRESENT (1ULL << 63)

// Reads /proc/PID/pagemap, which has a word for each page.
struct page_reader {
	uint32_t pid;
	char *path;
	int fd;
	uint64_t first_page; // of `entries`
	uint64_t entries[ENTRIES_PER_READ];
};

// Gives 1 or 0, or less if there is no telling.
static int is_present(struct page_reader *reader, uint64_t page)
{
	uint64_t first_page = page - page % ENTRIES_PER_READ;
	const struct read_request request = { reader->pid, reader->path,
					      first_page * sizeof(uint64_t),
					      sizeof(reader->entries), .kept_fd = &reader->fd };

	if (first_page != reader->first_page &&
	    timed_read(&request, reader->entries) != sizeof(reader->entries))
		return -1;
	reader->first_page = first_page;
	return !!(reader->entries[page - first_page] & PAGE_IS_PRESENT);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE((*(struct block_piece *const *)a)->start,
		       (*(struct block_piece *const *)b)->start);
}

void residence_check(struct block_space *space)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/pagemap", space->pid);
	struct page_reader reader = { space->pid, path, -1, .first_page = UINT64_MAX };
	AUTO_VEC VEC(struct block_piece *) pieces = { 0 };
	uint64_t page_bytes = (uint64_t)getpagesize();
	int present = 0;

	for (struct list_link *link = space->pieces.first; link; link = link->next)
		VEC_PUSH(&pieces, LIST_ITEM(link, struct block_piece, link));
	VEC_SORT(&pieces, compare_starts);
	for (size_t i = 0; i < pieces.count && present >= 0; i++) {
		struct block_piece *piece = pieces.items[i];
		uint64_t pages = (piece->end - piece->start) / page_bytes;
		// Of a very large piece, some thousand pages will do.
		uint64_t step = (pages / 4096) | 1;
		uint64_t asked = 0;
		uint64_t absent = 0;

		for (uint64_t page = 0; page < pages && present >= 0; page += step, asked++)
			absent +=
				!(present = is_present(&reader, piece->start / page_bytes + page));
		if (present >= 0 && absent)
			block_piece_lose(piece, (double)absent / (double)asked);
	}
	close_fd(&reader.fd);
}
