// A jitdump file. Read whole or as it grows, it must give the same names. The input is also taken
// for a worker's digest.
#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/perf_map/code_history.h"
#include "tests/fuzz/fuzz.h"

// The seeds' code lies below this address, and comes before this time.
#define END_ADDR 0x200
#define END_NS 6

static void read_growing(struct code_history *history, const uint8_t *data, size_t size,
			 size_t step)
{
	struct dump_progress progress = { 0 };
	size_t next = 0;

	for (size_t written = 0; written < size && !progress.is_invalid;) {
		AUTO_BUFFER struct buffer digest = { 0 };

		written = MIN(written + step, size);
		if (next >= written)
			continue;
		jitdump_digest(cursor_over(data + next, written - next), !next, &digest);
		struct cursor changes = cursor_over(digest.items, digest.count);

		progress = CURSOR_READ(&changes, struct dump_progress);
		code_history_add(history, changes, END_NS, GIB);
		next += progress.bytes;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(code_history_free) struct code_history whole = { 0 };
	AUTO(code_history_free) struct code_history grown = { 0 };
	AUTO(code_history_free) struct code_history forged = { 0 };

	if (size >= JITDUMP_PIECE_BYTES)
		return 0;
	read_growing(&whole, data, size, size);
	read_growing(&grown, data, size, 1 + size % 37 + size / 64);
	code_history_add(&forged, cursor_over(data, size), END_NS, 600);
	for (uint64_t addr = 0; addr < END_ADDR; addr += 15) {
		uint64_t time_ns = addr % END_NS;
		struct source_frame first;
		struct source_frame second;
		bool is_found = code_history_find(&whole, addr, time_ns, &first);

		REQUIRE(is_found == code_history_find(&grown, addr, time_ns, &second));
		REQUIRE(!is_found ||
			(!strcmp(first.name, second.name) && !strcmp(first.file, second.file) &&
			 first.line == second.line));
		REQUIRE(code_history_next_change(&whole, addr, time_ns) > time_ns);
		if (code_history_find(&forged, addr, time_ns, &first))
			touch_text(first.name);
	}
	return 0;
}
