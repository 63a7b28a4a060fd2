// /proc/kallsyms, and look-ups around each symbol in it.
#include "symbolize/kallsyms.h"
#include "tests/fuzz/fuzz.h"

static void look_up(const struct kallsyms *table, uint64_t addr)
{
	const struct kernel_symbol *found = kallsyms_find(table, addr);
	uint64_t start;
	uint64_t end;

	if (!found)
		return;
	REQUIRE(found->addr <= addr);
	touch_text(kallsyms_name(table, found));
	kallsyms_owner_range(table, found->owner, &start, &end);
	REQUIRE(start <= found->addr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = input_file(data, size);
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", fd);
	AUTO(kallsyms_free) struct kallsyms table = { 0 };

	if (kallsyms_read(path, &table, NULL))
		return 0;
	VEC_FOREACH(symbol, &table.symbols) {
		look_up(&table, symbol->addr - 1);
		look_up(&table, symbol->addr + 5000);
	}
	return 0;
}
