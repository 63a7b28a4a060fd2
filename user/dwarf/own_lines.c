// Nothing links a sequence to a DIE. A function's own sequence is the one that begins the closest
// after its declaration. Instances of one template tie, and differ only in what is inlined in them.
#include "dwarf/own_lines.h"

#include <dwarf.h>

#include "base/scope.h"

#define BEFORE_DECLARATION ((uint64_t)1 << 32)
#define IN_ANOTHER_FILE ((uint64_t)1 << 33)

struct fit {
	bool is_known;
	uint64_t to_function;
	uint64_t to_innermost;
};

// A table may list a file twice.
static bool is_same_file(const struct line_table *table, uint64_t a, uint64_t b)
{
	if (a == b)
		return true;
	AUTO_FREE char *path_a = line_table_path(table, a);
	AUTO_FREE char *path_b = line_table_path(table, b);

	return path_a && path_b && !strcmp(path_a, path_b);
}

static uint64_t distance(const struct line_table *table, Dwarf_Die *function, struct line_row row)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file;
	Dwarf_Word line;

	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute), &line))
		return 0;
	uint64_t lines = row.line >= line ? row.line - line : BEFORE_DECLARATION;

	// A declaration in another unit has that unit's numbers for files.
	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) ||
	    attribute.cu != function->cu || is_same_file(table, file, row.file))
		return lines;
	return IN_ANOTHER_FILE + lines;
}

static struct fit measure(const struct line_table *table, const struct scopes *scopes,
			  const struct line_match *match)
{
	struct scope *innermost = &scopes->all.items[scopes->innermost[match->position]];
	struct scope *function = innermost;

	while (function->caller != NO_SCOPE)
		function = &scopes->all.items[function->caller];
	return (struct fit){ true, distance(table, &function->die, match->first_of_sequence),
			     distance(table, &innermost->die, match->row) };
}

static bool is_better(struct fit candidate, struct fit current)
{
	if (!current.is_known || candidate.to_function != current.to_function)
		return !current.is_known || candidate.to_function < current.to_function;
	return candidate.to_innermost < current.to_innermost;
}

void own_lines_choose(const struct line_table *table, const struct scope_search *search,
		      const struct scopes *scopes, struct line_row *rows)
{
	AUTO_FREE struct fit *best = mem_alloc(search->batch.count, sizeof(*best));
	AUTO_VEC struct line_matches matches = { 0 };

	line_table_find_all(table, search->batch, search->lowest_code, &matches);
	VEC_FOREACH(match, &matches) {
		if (scopes->innermost[match->position] == NO_SCOPE)
			continue;
		struct fit fit = measure(table, scopes, match);

		if (is_better(fit, best[match->position])) {
			best[match->position] = fit;
			rows[match->position] = match->row;
		}
	}
}
