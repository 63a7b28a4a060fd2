// Where a linker has folded functions of one unit, each keeps its rows in the line table. This
// picks those of the function that the frames are named after.
#pragma once

#include "dwarf/line_table.h"
#include "dwarf/scopes.h"

// Replaces the row of each address of the batch that has a scope.
void own_lines_choose(const struct line_table *table, const struct scope_search *search,
		      const struct scopes *scopes, struct line_row *rows);
