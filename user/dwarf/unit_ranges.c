// .debug_aranges saves reading a unit's abbreviations just to learn that it is of no interest. But
// clang leaves it out, so a unit that it does not list is asked for its own ranges.
#include "dwarf/unit_ranges.h"

#include "dwarf/encoding.h"

static void add_range(const struct unit_ranges *ranges, uint64_t start, uint64_t end,
		      struct positions *out)
{
	if (start < ranges->lowest_code)
		return;
	BATCH_FOREACH(position, ranges->batch, start, end)
		VEC_PUSH(out, position);
}

// libdw's reader would sort the ranges, and touch a page of .debug_info for each unit.
static void read_list(struct unit_ranges *ranges, struct cursor *section)
{
	size_t left_at_start = section->left;
	uint8_t offset_size;
	struct cursor list = take_table(section, &offset_size);
	uint16_t version = CURSOR_READ(&list, uint16_t);
	uint64_t unit = read_unsigned(&list, offset_size);
	size_t address_size = CURSOR_READ(&list, uint8_t);
	uint8_t segment_size = CURSOR_READ(&list, uint8_t);

	if (list.failed || version != 2 || segment_size || (address_size != 4 && address_size != 8))
		return;
	size_t header_size = left_at_start - section->left - list.left;
	struct positions *positions = hashmap_get(&ranges->listed, unit);

	if (!positions) {
		positions = NEW(struct positions);
		hashmap_put(&ranges->listed, unit, positions);
	}
	cursor_take(&list, -header_size % (2 * address_size));
	// A discarded function can look like the pair of zeros that ends the list.
	while (list.left && !list.failed) {
		uint64_t start = read_unsigned(&list, address_size);

		add_range(ranges, start, start + read_unsigned(&list, address_size), positions);
	}
}

void unit_ranges_init(struct unit_ranges *ranges, const struct section *aranges,
		      struct address_batch batch, uint64_t lowest_code)
{
	struct cursor section = cursor_over(aranges->bytes, aranges->size);

	*ranges = (struct unit_ranges){ .batch = batch, .lowest_code = lowest_code };
	while (section.left && !section.failed)
		read_list(ranges, &section);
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
	const struct positions *listed =
		hashmap_get(&ranges->listed, dwarf_dieoffset(unit) - dwarf_cuoffset(unit));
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
