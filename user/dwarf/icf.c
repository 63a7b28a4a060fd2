#include "dwarf/icf.h"

#include <dwarf.h>

#include "base/text.h"

// Where a sequence begins in the source.
struct place {
	const char *file; // without its folder, which units spell differently
	uint32_t line;
};

struct line_search {
	VEC(uint64_t) elf_addrs;
	VEC(struct icf_candidate *) candidates;
	struct place *first_seen; // for each address
	struct hashmap tables;	  // those that have been read, by offset; units can share one
};

// The function whose DIE has a candidate's code.
struct survivor {
	struct icf_candidate *candidate;
	uint32_t name;
};

static void line_search_free(struct line_search *search)
{
	VEC_FREE(&search->elf_addrs);
	VEC_FREE(&search->candidates);
	free(search->first_seen);
	hashmap_free(&search->tables);
}

static bool needs_lines(const struct icf_candidate *candidate)
{
	return candidate && candidate->by_linker && !candidate->is_folded;
}

static struct place place_of(const struct line_table *table, struct line_row row)
{
	const char *file = row.file < table->files.count ? table->files.items[row.file].name : NULL;

	return (struct place){ text_basename(file ?: ""), row.line };
}

static void compare_sequences(struct line_search *search, const struct line_table *table,
			      uint64_t lowest_code)
{
	struct address_batch batch = { search->elf_addrs.items, search->elf_addrs.count };
	AUTO_VEC struct line_matches matches = { 0 };

	line_table_find_all(table, batch, lowest_code, &matches);
	VEC_FOREACH(match, &matches) {
		struct icf_candidate *candidate = search->candidates.items[match->position];
		struct place *seen = &search->first_seen[match->position];
		struct place place = place_of(table, match->first_of_sequence);

		// Copies of one function from a header have one name and one place.
		if (!seen->file)
			*seen = place;
		else if (candidate->c_names_differ || seen->line != place.line ||
			 strcmp(seen->file, place.file) != 0)
			candidate->is_folded = true;
	}
}

static bool holds_candidate(const struct icf_search *search, const struct unit_ranges *ranges,
			    Dwarf_Die *unit)
{
	AUTO_VEC struct positions positions = { 0 };

	unit_ranges_find(ranges, unit, &positions);
	VEC_FOREACH(position, &positions) {
		if (needs_lines(search->candidates[*position]))
			return true;
	}
	return false;
}

void icf_search_lines(const struct icf_search *search, Dwarf *dwarf,
		      const struct dwarf_sections *sections, const struct section *shared_strings,
		      const struct unit_ranges *ranges)
{
	AUTO(line_search_free) struct line_search lines = { 0 };
	Dwarf_CU *handle = NULL;
	Dwarf_Die unit;

	for (size_t i = 0; i < ranges->batch.count; i++) {
		if (needs_lines(search->candidates[i])) {
			VEC_PUSH(&lines.elf_addrs, ranges->batch.elf_addrs[i]);
			VEC_PUSH(&lines.candidates, search->candidates[i]);
		}
	}
	if (!lines.elf_addrs.count)
		return;
	lines.first_seen = mem_alloc(lines.elf_addrs.count, sizeof(*lines.first_seen));
	while (!dwarf_get_units(dwarf, handle, &handle, NULL, NULL, &unit, NULL)) {
		AUTO(line_table_close) struct line_table table = { 0 };

		if (!unit.addr ||
		    (search->units_keep_ranges && !holds_candidate(search, ranges, &unit)))
			continue;
		uint64_t offset = die_number(&unit, DW_AT_stmt_list, UINT64_MAX);

		if (offset != UINT64_MAX && !hashmap_put(&lines.tables, offset, handle) &&
		    line_table_open(sections, shared_strings, offset, NULL, &table))
			compare_sequences(&lines, &table, ranges->lowest_code);
	}
}

static bool is_definition_without_code(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration) &&
	       !dwarf_hasattr(die, DW_AT_inline) && !dwarf_hasattr(die, DW_AT_low_pc) &&
	       !dwarf_hasattr(die, DW_AT_ranges);
}

// A copy that the compiler specialized has a suffix, such as `.isra.0`.
static bool has_symbol(const struct icf_candidate *candidate, const char *name)
{
	size_t length = strlen(name);

	for (size_t i = 0; i < candidate->symbols.count; i++) {
		const char *symbol = candidate->symbols.items[i].alias.name;

		if (!strncmp(symbol, name, length) && (!symbol[length] || symbol[length] == '.'))
			return true;
	}
	return false;
}

void icf_search_unit(const struct icf_search *search, Dwarf_Die *unit,
		     const struct positions *positions, struct function_names *names)
{
	AUTO_VEC VEC(struct survivor) survivors = { 0 };
	Dwarf_Die die;

	VEC_FOREACH(position, positions) {
		struct icf_candidate *candidate = search->candidates[*position];
		const struct pooled_frame *outermost =
			frame_table_outermost(names->table, *position);

		if (candidate && candidate->c_names_differ && !candidate->is_folded && outermost &&
		    outermost->system_name &&
		    (!survivors.count || VEC_LAST(&survivors)->candidate != candidate))
			VEC_PUSH(&survivors, { candidate, outermost->system_name });
	}
	// Only C needs this, so namespaces are not entered: mangled names tell functions apart.
	for (int ret = survivors.count ? dwarf_child(unit, &die) : 1; !ret;
	     ret = dwarf_siblingof(&die, &die)) {
		if (!is_definition_without_code(&die))
			continue;
		uint32_t name = function_names_get(names, &die, 0).system_name;

		VEC_FOREACH(survivor, &survivors) {
			if (name && name != survivor->name &&
			    has_symbol(survivor->candidate, pool_get(&names->table->strings, name)))
				survivor->candidate->is_folded = true;
		}
	}
}
