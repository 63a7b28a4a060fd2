// .debug_aranges saves reading a unit's abbreviations just to learn that it is of no interest. But
// clang leaves it out, so a unit that it does not list is asked for its own ranges.
#include "dwarf/unit_ranges.h"

static void add_range(const struct unit_ranges *ranges, uint64_t start, uint64_t end,
		      struct positions *out)
{
	if (start < ranges->lowest_code)
		return;
	BATCH_FOREACH(position, ranges->batch, start, end)
	VEC_PUSH(out, position);
}

void unit_ranges_init(struct unit_ranges *ranges, Dwarf *dwarf, struct address_batch batch,
		      uint64_t lowest_code)
{
	Dwarf_Aranges *table;
	size_t count;

	*ranges = (struct unit_ranges){ .batch = batch, .lowest_code = lowest_code };
	if (dwarf_getaranges(dwarf, &table, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off unit;

		if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &unit))
			continue;
		struct positions *positions = hashmap_get(&ranges->listed, unit);

		if (!positions) {
			positions = NEW(struct positions);
			hashmap_put(&ranges->listed, unit, positions);
		}
		add_range(ranges, start, start + size, positions);
	}
}

void unit_ranges_free(struct unit_ranges *ranges)
{
	HASHMAP_FOREACH(entry, &ranges->listed) {
		VEC_FREE((struct positions *)entry->value);
		free(entry->value);
	}
	hashmap_free(&ranges->listed);
}

void unit_ranges_find(const struct unit_ranges *ranges, Dwarf_Die *unit, struct positions *out)
{
	const struct positions *listed = hashmap_get(&ranges->listed, dwarf_dieoffset(unit));
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	if (listed)
		VEC_APPEND(out, listed->items, listed->count);
	for (ptrdiff_t next = 0;
	     !listed && (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;)
		add_range(ranges, start, end, out);
	out->count = batch_arrange(out->items, out->count).count;
}
