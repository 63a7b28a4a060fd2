// A perf map. Read whole or in pieces, it must give the same names.
#include "base/numbers.h"
#include "runtime/perf_map/name.h"
#include "runtime/perf_map/perf_map.h"
#include "tests/fuzz/fuzz.h"

// The seeds' code lies below this.
#define END_ADDR 0x400

static void take_apart(const char *raw)
{
	AUTO(names_free) struct names names = { 0 };

	jit_name_add(&names, raw);
	REQUIRE(names.addresses.count == 1 && names.frames.count);
	touch_text(names.frames.items[0].name);
	touch_text(names.frames.items[0].file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(perf_map_free) struct perf_map whole = { 0 };
	AUTO(perf_map_free) struct perf_map pieced = { 0 };
	AUTO(perf_map_free) struct perf_map cramped = { 0 };
	size_t step = 1 + size % 37;

	perf_map_add(&whole, (const char *)data, size, GIB);
	perf_map_add(&cramped, (const char *)data, size, 300);
	for (size_t done = 0; done < size; done += step)
		perf_map_add(&pieced, (const char *)data + done, MIN(step, size - done), GIB);
	for (uint64_t addr = 0; addr < END_ADDR; addr += 15) {
		const char *name = perf_map_find(&whole, addr);
		const char *again = perf_map_find(&pieced, addr);
		const char *if_room = perf_map_find(&cramped, addr);

		REQUIRE(name ? again && !strcmp(name, again) : !again);
		REQUIRE(!if_room || (name && !strcmp(name, if_room)));
		if (name)
			take_apart(name);
	}
	return 0;
}
