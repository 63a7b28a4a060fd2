#include "runtime/perf_map/perf_map.h"

#include <ctype.h>
#include <search.h>

#include "base/numbers.h"
#include "base/scope.h"

// The rest of a longer line is dropped.
#define MAX_LINE_BYTES 4096
// Of the tree and the allocator, for each symbol.
#define SYMBOL_OVERHEAD_BYTES 80

struct range {
	uint64_t start;
	uint64_t end;
};

struct perf_symbol {
	struct range range;
	char name[];
};

// Those in the tree are disjoint, so any that a range overlaps counts as equal.
static int compare_ranges(const void *a, const void *b)
{
	const struct range *left = a;
	const struct range *right = b;

	return (left->start >= right->end) - (right->start >= left->end);
}

static struct perf_symbol *find_overlapping(const struct perf_map *map, struct range range)
{
	struct perf_symbol *const *node = tfind(&range, &map->symbols, compare_ranges);

	return node ? *node : NULL;
}

static void insert(struct perf_map *map, struct range range, const char *name, size_t max_bytes)
{
	size_t size = strlen(name) + 1;

	if (range.start >= range.end)
		return;
	if (map->bytes + size + SYMBOL_OVERHEAD_BYTES > max_bytes) {
		map->is_incomplete = true;
		return;
	}
	struct perf_symbol *symbol = mem_alloc(1, sizeof(*symbol) + size);

	symbol->range = range;
	memcpy(symbol->name, name, size);
	if (tsearch(symbol, &map->symbols, compare_ranges))
		map->bytes += size + SYMBOL_OVERHEAD_BYTES;
	else
		free(symbol);
}

static void clear_range(struct perf_map *map, struct range range, size_t max_bytes)
{
	for (struct perf_symbol *old; (old = find_overlapping(map, range)); free(old)) {
		tdelete(old, &map->symbols, compare_ranges);
		map->bytes -= strlen(old->name) + 1 + SYMBOL_OVERHEAD_BYTES;
		insert(map, (struct range){ old->range.start, range.start }, old->name, max_bytes);
		insert(map, (struct range){ range.end, old->range.end }, old->name, max_bytes);
	}
}

// With or without 0x, and then blanks.
static bool take_number(char **text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(*text, &end, 16);
	if (!isxdigit((unsigned char)**text) || errno || !isblank((unsigned char)*end))
		return false;
	*text = end + strspn(end, " \t");
	return true;
}

static void add_line(struct perf_map *map, char *line, size_t max_bytes)
{
	uint64_t start;
	uint64_t size;

	line[strcspn(line, "\r")] = '\0';
	if (!take_number(&line, &start) || !take_number(&line, &size) || !*line || !size ||
	    start + size < start)
		return;
	clear_range(map, (struct range){ start, start + size }, max_bytes);
	insert(map, (struct range){ start, start + size }, line, max_bytes);
}

void perf_map_add(struct perf_map *map, const char *text, size_t size, size_t max_bytes)
{
	struct buffer *line = &map->last_line;

	while (size) {
		const char *end = memchr(text, '\n', size);
		size_t length = end ? (size_t)(end - text) : size;

		buffer_put(line, text, MIN(length, MAX_LINE_BYTES - line->count));
		if (!end)
			return;
		buffer_put_string(line, "");
		add_line(map, (char *)line->items, max_bytes);
		line->count = 0;
		text += length + 1;
		size -= length + 1;
	}
}

void perf_map_restart(struct perf_map *map)
{
	map->last_line.count = 0;
}

const char *perf_map_find(const struct perf_map *map, uint64_t process_addr)
{
	const struct perf_symbol *symbol =
		process_addr == UINT64_MAX
			? NULL
			: find_overlapping(map, (struct range){ process_addr, process_addr + 1 });

	return symbol ? symbol->name : NULL;
}

void perf_map_free(struct perf_map *map)
{
	tdestroy(map->symbols, free);
	VEC_FREE(&map->last_line);
	*map = (struct perf_map){ 0 };
}
