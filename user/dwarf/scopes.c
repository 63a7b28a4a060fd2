// One pass over a unit's tree that enters only what can hold one of the addresses. Types and other
// functions are stepped over, which is nearly all of it. Functions can also be nested in those
// (lambdas, methods of local classes), so a second pass enters everything if code is left over.
#include "dwarf/scopes.h"

#include <dwarf.h>

#include "dwarf/frame_table.h"

enum kind {
	KIND_NOT_SEEN,
	KIND_OTHER,
	KIND_BLOCK, // it may hold functions or inlined calls
	KIND_FUNCTION,
	KIND_INLINED_CALL,
};

// Those that take one byte, which compilers give to the commonest.
#define SHORT_ABBREVIATIONS 128

struct walk {
	const struct scope_search *search;
	struct scopes *out;
	Dwarf *dwarf;
	bool enters_everything;
	size_t missing; // addresses that have no function yet
	bool damaged;
	uint8_t kinds[SHORT_ABBREVIATIONS];
};

// Makes `die` the innermost scope of those addresses in it whose scope so far is `caller`. Returns
// its index, or NO_SCOPE if there are none.
static uint32_t claim(struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
	const struct scope_search *search = walk->search;
	uint32_t index = (uint32_t)walk->out->all.count;
	bool needs_base = search->split_base && dwarf_hasattr(die, DW_AT_ranges);
	size_t claimed = 0;
	Dwarf_Addr base = 0;
	Dwarf_Addr start;
	Dwarf_Addr end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		// libdw was not told of the skeleton, so it takes a split unit's base for 0.
		uint64_t bias = needs_base && !base ? search->split_base : 0;

		if (start + bias < search->lowest_code)
			continue;
		BATCH_FOREACH(i, search->batch, start + bias, end + bias) {
			if (walk->out->innermost[i] == caller) {
				walk->out->innermost[i] = index;
				claimed++;
			}
		}
	}
	if (!claimed)
		return NO_SCOPE;
	walk->missing -= caller == NO_SCOPE ? claimed : 0;
	VEC_PUSH(&walk->out->all, { *die, caller });
	return index;
}

static enum kind find_kind(Dwarf_Die *die)
{
	bool has_code = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);

	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		return has_code ? KIND_FUNCTION : KIND_OTHER;
	case DW_TAG_inlined_subroutine:
		return KIND_INLINED_CALL;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return KIND_BLOCK;
	default:
		return KIND_OTHER;
	}
}

// A DIE starts with its abbreviation, and libdw takes a lock each time that it looks one up.
static enum kind kind_of(struct walk *walk, Dwarf_Die *die)
{
	uint8_t abbreviation = *(const uint8_t *)die->addr;

	if (abbreviation >= SHORT_ABBREVIATIONS)
		return find_kind(die);
	if (walk->kinds[abbreviation] == KIND_NOT_SEEN)
		walk->kinds[abbreviation] = find_kind(die);
	return walk->kinds[abbreviation];
}

// Whether to enter `die`. Updates `*scope` to the one that its children are in.
static bool visit(struct walk *walk, Dwarf_Die *die, uint32_t *scope)
{
	enum kind kind = kind_of(walk, die);

	if (kind == KIND_BLOCK)
		return true;
	if (kind == KIND_FUNCTION)
		*scope = claim(walk, die, NO_SCOPE);
	else if (kind == KIND_INLINED_CALL && *scope != NO_SCOPE)
		*scope = claim(walk, die, *scope);
	else
		*scope = NO_SCOPE;
	return *scope != NO_SCOPE || walk->enters_everything;
}

// Moves `die` to its sibling as dwarf_siblingof() does: 0, or 1 with the address of the null entry
// that ends them. `children_end` spares going through its children again, if it is known.
static int step(struct walk *walk, Dwarf_Die *die, uint8_t *children_end)
{
	Dwarf_Die next;
	int ret;

	if (children_end && dwarf_die_addr_die(walk->dwarf, children_end + 1, &next) &&
	    next.cu == die->cu)
		ret = children_end[1] == 0;
	else
		ret = dwarf_siblingof(die, &next);
	*die = next;
	return ret;
}

// Returns the address of the null entry after the children, or NULL.
static uint8_t *walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, int depth)
{
	Dwarf_Die die = { 0 };
	int ret = depth < MAX_FRAMES_PER_ADDRESS ? dwarf_child(parent, &die) : -1;

	while (!ret) {
		uint32_t inner = scope;
		uint8_t *children_end = NULL;

		if (scope == NO_SCOPE && !walk->missing)
			return NULL;
		if (visit(walk, &die, &inner))
			children_end = walk_children(walk, &die, inner, depth + 1);
		if (walk->damaged || (scope == NO_SCOPE && !walk->missing))
			return NULL;
		ret = step(walk, &die, children_end);
	}
	walk->damaged |= ret < 0;
	return ret < 0 ? NULL : die.addr;
}

bool scopes_find(const struct scope_search *search, struct scopes *out)
{
	Dwarf_Die unit = search->unit;
	struct walk walk = { search, out, dwarf_cu_getdwarf(unit.cu),
			     .missing = search->batch.count };

	out->innermost = mem_alloc(search->batch.count, sizeof(*out->innermost));
	for (size_t i = 0; i < search->batch.count; i++)
		out->innermost[i] = NO_SCOPE;
	walk_children(&walk, &unit, NO_SCOPE, 1);
	for (size_t i = 0; i < search->batch.count; i++)
		walk.enters_everything |= search->is_code[i] && out->innermost[i] == NO_SCOPE;
	if (walk.enters_everything && !walk.damaged)
		walk_children(&walk, &unit, NO_SCOPE, 1);
	return !walk.damaged;
}

void scopes_free(struct scopes *scopes)
{
	VEC_FREE(&scopes->all);
	free(scopes->innermost);
}
