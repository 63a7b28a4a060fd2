#include "runtime/perf_map/code_history.h"

#include <search.h>

#include "base/clock.h"
#include "base/numbers.h"

// A sample that is older than this many replacements gets no name.
#define MAX_ENDED 2048
// With its node in the tree, and what the allocator takes.
#define PLACEMENT_BYTES 96
#define FILE_OVERHEAD_BYTES 32
// perf puts each function into an ELF file of its own, after the header. So LLVM and V8 add the
// header's size to the addresses of lines, which the specification does not say.
#define LINE_SHIFT_BYTES 64

struct function_line {
	struct dump_line at;
	uint32_t file;
};

struct function {
	unsigned users;
	uint64_t addr; // for which its lines were announced
	size_t bytes;
	char *name;
	char *readable; // "" if that is the name
	VEC(struct function_line) lines;
};

struct placement {
	uint64_t start;
	uint64_t end;
	uint64_t from_ns;
	uint64_t until_ns;
	struct function *function;
};

static void release(struct code_history *history, struct function *function)
{
	if (!function || --function->users)
		return;
	history->bytes -= function->bytes;
	free(function->name);
	free(function->readable);
	VEC_FREE(&function->lines);
	free(function);
}

static void discard(struct code_history *history, struct placement *placement)
{
	release(history, placement->function);
	history->bytes -= PLACEMENT_BYTES;
	free(placement);
}

// Those that overlap are equal.
static int compare_placements(const void *a, const void *b)
{
	const struct placement *first = a;
	const struct placement *second = b;

	return first->end <= second->start ? -1 : second->end <= first->start;
}

static struct placement *find_current(const struct code_history *history, uint64_t start,
				      uint64_t end)
{
	const struct placement key = { .start = start, .end = end };
	struct placement *const *node =
		start < end ? tfind(&key, &history->current, compare_placements) : NULL;

	return node ? *node : NULL;
}

// A function that is overwritten in part is gone as a whole.
static void vacate(struct code_history *history, uint64_t start, uint64_t end, uint64_t time_ns)
{
	for (struct placement *old; (old = find_current(history, start, end));) {
		tdelete(old, &history->current, compare_placements);
		old->until_ns = time_ns;
		VEC_PUSH(&history->ended, old);
		if (history->ended.count < MAX_ENDED)
			continue;
		history->ended.count = MAX_ENDED / 2;
		for (size_t i = 0; i < MAX_ENDED / 2; i++) {
			discard(history, history->ended.items[i]);
			history->ended.items[i] = history->ended.items[i + MAX_ENDED / 2];
		}
	}
}

// `function` may be null, for code that has no name.
static void place(struct code_history *history, struct function *function,
		  const struct code_change *change, size_t max_bytes)
{
	const struct placement wanted = { change->addr, change->addr + change->size,
					  change->time_ns, NO_DEADLINE, function };

	vacate(history, wanted.start, wanted.end, change->time_ns);
	history->is_incomplete |= history->bytes > max_bytes;
	if (!function || wanted.start >= wanted.end || history->bytes > max_bytes)
		return;
	if (!tsearch(mem_copy(&wanted, sizeof(wanted)), &history->current, compare_placements))
		abort();
	function->users++;
	history->bytes += PLACEMENT_BYTES;
}

static struct function *create_function(uint64_t addr)
{
	struct function *function = NEW(struct function);

	function->users = 1;
	function->addr = addr;
	return function;
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(((const struct function_line *)a)->at.offset,
		       ((const struct function_line *)b)->at.offset);
}

static void take_lines(struct code_history *history, const struct code_change *change,
		       struct cursor *changes, size_t max_bytes)
{
	struct function *function = create_function(change->addr);
	uint32_t file = pool_add_string(&history->files, "");

	for (uint64_t i = 0; i < change->size && !changes->failed; i++) {
		struct dump_line line = CURSOR_READ(changes, struct dump_line);
		const char *name = cursor_string(changes);
		uint32_t file_count = pool_count(&history->files);

		if (history->bytes > max_bytes) {
			function->lines.count = 0;
			continue;
		}
		if (*name && (file = pool_add_string(&history->files, name)) == file_count)
			history->bytes += strlen(name) + FILE_OVERHEAD_BYTES;
		history->has_plain_lines |= line.offset < LINE_SHIFT_BYTES;
		// Of two lines for one address, the later counts.
		function->lines.count -= function->lines.count &&
					 VEC_LAST(&function->lines)->at.offset == line.offset;
		VEC_PUSH(&function->lines, { line, file });
	}
	VEC_SORT(&function->lines, compare_lines);
	release(history, history->announced);
	history->announced = function;
}

static void take_load(struct code_history *history, const struct code_change *change,
		      struct cursor *changes, size_t max_bytes)
{
	bool has_lines = history->announced && history->announced->addr == change->addr;
	struct function *function = has_lines ? history->announced : create_function(change->addr);

	if (has_lines)
		history->announced = NULL;
	function->name = mem_strdup(cursor_string(changes));
	function->readable = mem_strdup(cursor_string(changes));
	function->bytes = 2 * sizeof(*function) + strlen(function->name) +
			  strlen(function->readable) +
			  function->lines.capacity * sizeof(struct function_line);
	history->bytes += function->bytes;
	place(history, *function->name ? function : NULL, change, max_bytes);
	release(history, function);
}

static void take_move(struct code_history *history, const struct code_change *change,
		      size_t max_bytes)
{
	const struct placement *old = find_current(history, change->old_addr, change->old_addr + 1);
	struct function *function = old && old->start == change->old_addr ? old->function : NULL;

	if (function) {
		function->users++;
		vacate(history, old->start, old->end, change->time_ns);
	}
	place(history, function, change, max_bytes);
	release(history, function);
}

void code_history_add(struct code_history *history, struct cursor changes, uint64_t read_ns,
		      size_t max_bytes)
{
	while (changes.left && !changes.failed) {
		struct code_change change = CURSOR_READ(&changes, struct code_change);

		// Without a time on sonde's clock, the latest function at an address has always
		// been there.
		history->has_own_clock |= change.time_ns > read_ns;
		if (history->has_own_clock)
			change.time_ns = 0;
		if (change.kind == CHANGE_LINES)
			take_lines(history, &change, &changes, max_bytes);
		else if (change.kind == CHANGE_MOVE)
			take_move(history, &change, max_bytes);
		else
			take_load(history, &change, &changes, max_bytes);
	}
}

static bool holds(const struct placement *placement, uint64_t process_addr)
{
	return process_addr >= placement->start && process_addr < placement->end;
}

// The last that begins at or before the offset, or NULL.
static const struct function_line *find_line(const struct function *function, uint64_t offset)
{
	size_t low = 0;

	for (size_t high = function->lines.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (function->lines.items[middle].at.offset > offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low ? &function->lines.items[low - 1] : NULL;
}

bool code_history_find(const struct code_history *history, uint64_t process_addr, uint64_t time_ns,
		       struct source_frame *out)
{
	const struct placement *found = find_current(history, process_addr, process_addr + 1);

	if (found && found->from_ns > time_ns)
		found = NULL;
	for (size_t i = history->ended.count;
	     !found && i-- && history->ended.items[i]->until_ns > time_ns;) {
		const struct placement *old = history->ended.items[i];

		if (holds(old, process_addr) && old->from_ns <= time_ns)
			found = old;
	}
	if (!found)
		return false;
	const struct function *function = found->function;
	const struct function_line *line =
		find_line(function, process_addr - found->start +
					    (history->has_plain_lines ? 0 : LINE_SHIFT_BYTES));

	*out = (struct source_frame){ .name = *function->readable ? function->readable
								  : function->name,
				      .system_name = function->name,
				      .file = "" };
	if (line && line->at.line) {
		out->file = pool_get(&history->files, line->file);
		out->line = MIN(line->at.line, INT32_MAX);
	}
	return true;
}

uint64_t code_history_next_change(const struct code_history *history, uint64_t process_addr,
				  uint64_t time_ns)
{
	const struct placement *now = find_current(history, process_addr, process_addr + 1);
	uint64_t change_ns = now && now->from_ns > time_ns ? now->from_ns : NO_DEADLINE;

	for (size_t i = history->ended.count; i-- && history->ended.items[i]->until_ns > time_ns;) {
		const struct placement *old = history->ended.items[i];

		if (holds(old, process_addr))
			change_ns = MIN(change_ns,
					old->from_ns > time_ns ? old->from_ns : old->until_ns);
	}
	return change_ns;
}

void code_history_free(struct code_history *history)
{
	vacate(history, 0, UINT64_MAX, 0);
	VEC_FOREACH(placement, &history->ended)
		discard(history, *placement);
	VEC_FREE(&history->ended);
	release(history, history->announced);
	pool_free(&history->files);
	*history = (struct code_history){ 0 };
}
