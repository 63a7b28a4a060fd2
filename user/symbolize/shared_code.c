// A symbol table does not say whether two names of one address are aliases or folded functions.
// Mangled names tell by themselves. For C names DWARF tells, and without it they are judged by the
// customs for naming aliases.
#include "symbolize/shared_code.h"

#include "base/numbers.h"
#include "base/text.h"
#include "symbolize/demangle.h"

struct shared_function {
	struct icf_candidate candidate; // first, so that a pointer to it leads here
	bool looks_folded;		// by its C names
	uint32_t described;		// the system name in DWARF that `own` was found for
	const struct symbol *own;
};

// Without a version, or the suffix of a compiler's copy. Rust's legacy names hold dots themselves.
static size_t stem_length(const char *name)
{
	return strcspn(name, is_mangled(name) && strchr(name, '$') ? "@" : "@.");
}

static char *readable_symbol(const struct symbol *symbol)
{
	const char *name = symbol->alias.name;
	AUTO_FREE char *bare = mem_printf("%.*s", (int)strcspn(name, "@"), name);

	return readable_name(bare);
}

// Constructors and destructors come in variants that differ in one digit: C1 and C2, D1 and D2.
static bool is_same_function(const char *a, const char *b)
{
	size_t length = stem_length(a);
	size_t at = 0;

	if (stem_length(b) != length)
		return false;
	while (at < length && a[at] == b[at])
		at++;
	return at == length || (is_mangled(a) && at && strchr("CD", a[at - 1]) &&
				!strncmp(a + at + 1, b + at + 1, length - at - 1));
}

// Allocators make operators new and delete aliases, _ZT starts a compiler's own entry point, and
// a name with a version in it was made by .symver.
static bool is_mangled_function(const char *name)
{
	static const char *const aliased[] = { "_Znw", "_Zna", "_Zdl", "_Zda", "_ZT" };

	for (size_t i = 0; i < ARRAY_LEN(aliased); i++) {
		if (text_starts_with(name, aliased[i]))
			return false;
	}
	return is_mangled(name) && !strchr(name, '@');
}

// For an old ABI, gcc adds an alias in which a pack of template arguments starts with I, not J.
static bool is_older_mangling(const char *old, const char *name)
{
	for (; *old && (*old == *name || (*old == 'I' && *name == 'J')); old++)
		name++;
	return *old == *name;
}

static bool mangled_names_differ(struct symbol_group group)
{
	const struct symbol *first = NULL;

	for (const struct symbol *at = group.items; at < group.items + group.count; at++) {
		if (!is_mangled_function(at->alias.name))
			continue;
		first = first ?: at;
		if (is_older_mangling(first->alias.name, at->alias.name))
			continue;
		AUTO_FREE char *first_name = readable_symbol(first);
		AUTO_FREE char *name = readable_symbol(at);

		if (strcmp(first_name, name) != 0)
			return true;
	}
	return false;
}

// As `je_malloc` is of `malloc`, and `open64` of `open`.
static bool is_named_as_alias(const char *name, const char *of)
{
	size_t length = stem_length(name);
	size_t shorter = stem_length(of);

	if (length <= shorter)
		return length == shorter && !strncmp(name, of, length);
	const char *tail = name + length - shorter;

	return (tail[-1] == '_' && !strncmp(tail, of, shorter)) ||
	       (length == shorter + 2 && !strncmp(name, of, shorter) &&
		text_starts_with(name + shorter, "64"));
}

// Aliases are mostly weak, or start with an underscore. gcc folds only static functions this way.
static bool c_names_look_folded(struct symbol_group group, bool only_static)
{
	const char *shortest = NULL;
	AUTO_VEC VEC(const char *) names = { 0 };

	for (size_t i = 0; group.count > 1 && i < group.count; i++) {
		struct alias alias = group.items[i].alias;

		if (only_static && !alias.is_local)
			return false;
		if (alias.is_weak || alias.name[0] == '_')
			continue;
		VEC_PUSH(&names, alias.name);
		if (!shortest || stem_length(alias.name) < stem_length(shortest))
			shortest = alias.name;
	}
	VEC_FOREACH(name, &names) {
		if (!is_named_as_alias(*name, shortest))
			return true;
	}
	return false;
}

static struct shared_function judge_symbols(struct symbol_group group, enum linker linker)
{
	struct shared_function function = { .candidate.symbols = group };
	struct icf_candidate *candidate = &function.candidate;
	bool may_differ = false;

	for (size_t i = 0; i < group.count; i++) {
		const char *name = group.items[i].alias.name;
		bool differs = !is_same_function(group.items[0].alias.name, name);

		candidate->c_names_differ |= differs && !is_mangled(name);
		// Static functions of two files may have one name.
		may_differ |= differs || (i && !strcmp(group.items[0].alias.name, name));
	}
	candidate->is_folded = mangled_names_differ(group);
	function.looks_folded = c_names_look_folded(group, linker <= LINKER_GNU);
	if (linker <= LINKER_GNU)
		candidate->by_linker = candidate->is_folded || (linker == LINKER_UNKNOWN &&
								c_names_look_folded(group, false));
	else // gold drops the symbols of static functions that it folds
		candidate->by_linker = linker == LINKER_GOLD || may_differ;
	return function;
}

void shared_code_find(const struct symbol_matches *matches, const struct symbol *const *symbols,
		      size_t count, enum linker linker, struct shared_code *out)
{
	out->linker = linker;
	out->search.units_keep_ranges = linker == LINKER_GOLD;
	out->search.candidates = mem_alloc(count, sizeof(void *));
	for (size_t i = 0; i < count; i++) {
		if (!symbols[i])
			continue;
		struct symbol_group group = symbol_matches_group(matches, symbols[i]);

		if (group.count < (linker == LINKER_GOLD ? 1 : 2))
			continue;
		struct shared_function *function = hashmap_get(&out->by_start, symbols[i]->start);

		if (!function) {
			function = NEW(struct shared_function);
			*function = judge_symbols(group, linker);
			hashmap_put(&out->by_start, symbols[i]->start, function);
		}
		out->search.candidates[i] = &function->candidate;
	}
}

void shared_code_free(struct shared_code *shared)
{
	HASHMAP_FOREACH(entry, &shared->by_start)
		free(entry->value);
	hashmap_free(&shared->by_start);
	free(shared->search.candidates);
}

// DWARF may lack the linkage name, or the suffix that the symbol has.
static const struct symbol *find_own_symbol(struct symbol_group group, const char *system_name,
					    const char *name)
{
	for (size_t i = 0; i < group.count; i++) {
		if (!strcmp(group.items[i].alias.name, system_name))
			return &group.items[i];
	}
	AUTO_FREE char *wanted = *name ? mem_strdup(name) : readable_name(system_name);

	for (size_t i = 0; i < group.count; i++) {
		AUTO_FREE char *readable = readable_symbol(&group.items[i]);

		if (!strcmp(readable, wanted))
			return &group.items[i];
	}
	return NULL;
}

static const struct symbol *own_symbol(struct shared_function *function,
				       const struct frame_table *table,
				       const struct pooled_frame *outermost)
{
	if (function->described != outermost->system_name) {
		function->described = outermost->system_name;
		function->own = find_own_symbol(function->candidate.symbols,
						pool_get(&table->strings, outermost->system_name),
						pool_get(&table->strings, outermost->name));
	}
	return function->own;
}

void shared_code_settle(const struct shared_code *shared, struct frame_table *table,
			const struct symbol **symbols, bool *is_shared)
{
	for (size_t i = 0; i < table->batch.count; i++) {
		struct shared_function *function = (void *)shared->search.candidates[i];

		if (!function)
			continue;
		struct pooled_frame *outermost = frame_table_outermost(table, i);

		is_shared[i] =
			function->candidate.is_folded || (!outermost && function->looks_folded);
		if (!outermost)
			continue;
		if (is_shared[i] && !outermost->system_name)
			// Nothing says whose lines these are.
			table->spans[i].count = 0;
		else if (is_shared[i])
			symbols[i] = own_symbol(function, table, outermost);
		else if (function->looks_folded && shared->linker > LINKER_GNU &&
			 outermost->system_name)
			// The other name may be of a function that was compiled without DWARF.
			symbols[i] = own_symbol(function, table, outermost) ?: symbols[i];
	}
}
