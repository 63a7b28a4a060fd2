#include "dwarf/function_names.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/text.h"

// References can go round in a circle.
#define MAX_REFERENCES 8
#define UNNAMED_TYPE "{unnamed type}"
#define MAX_NESTING 32

struct description {
	const char *name;
	const char *linkage_name;
	Dwarf_Word start_line;
	Dwarf_Attribute reference; // to a DIE that says more; its code is 0 if there is none
	Dwarf_Die declaration;	   // the last DIE of the chain
};

struct children {
	VEC(Dwarf_Die) dies; // ascending
};

static int read_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct description *function = context;

	switch (attribute->code) {
	case DW_AT_name:
		function->name = function->name ?: dwarf_formstring(attribute);
		break;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		function->linkage_name = function->linkage_name ?: dwarf_formstring(attribute);
		break;
	case DW_AT_decl_line:
		if (!function->start_line && dwarf_formudata(attribute, &function->start_line))
			function->start_line = 0;
		break;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		function->reference = *attribute;
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

static bool follow(Dwarf_Attribute *reference, Dwarf_Die *out)
{
	if (!reference || !reference->code)
		return false;
	Dwarf_Attribute as_gnu = *reference;

	// libdw looks for the target of the standard's form in the wrong file.
	if (as_gnu.form == DW_FORM_ref_sup4)
		as_gnu.form = DW_FORM_GNU_ref_alt;
	return as_gnu.form != DW_FORM_ref_sup8 && dwarf_formref_die(&as_gnu, out);
}

static struct description describe(Dwarf_Die *die)
{
	struct description function = { .declaration = *die };

	for (int i = 0; i < MAX_REFERENCES; i++) {
		function.reference.code = 0;
		dwarf_getattrs(&function.declaration, read_attribute, &function, 0);
		if ((function.name && function.linkage_name && function.start_line) ||
		    !follow(&function.reference, &function.declaration))
			break;
	}
	return function;
}

// The child of `parent` that is, or contains, the DIE at `target`. NULL if there is none.
static Dwarf_Die *child_around(struct function_names *names, Dwarf_Die *parent, const void *target)
{
	struct children *children = hashmap_get(&names->children, (uintptr_t)parent->addr);
	Dwarf_Die child;

	if (!children) {
		children = NEW(struct children);
		hashmap_put(&names->children, (uintptr_t)parent->addr, children);
		if (!dwarf_child(parent, &child))
			VEC_PUSH(&children->dies, child);
	}
	// They are read only as far as they are needed.
	while (children->dies.count && VEC_LAST(&children->dies)->addr < target &&
	       !dwarf_siblingof(VEC_LAST(&children->dies), &child))
		VEC_PUSH(&children->dies, child);

	size_t low = 0;

	for (size_t high = children->dies.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (children->dies.items[middle].addr <= target)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &children->dies.items[low - 1] : NULL;
}

static void put_text(struct buffer *out, const char *text)
{
	buffer_put(out, text, strlen(text));
}

// A type with no name is taken for a lambda's if this is its call operator.
static void put_name(struct buffer *out, const char *name)
{
	static const char scope[] = UNNAMED_TYPE "::";
	size_t length = strlen(scope);

	if (text_starts_with(name, "operator()") && out->count >= length &&
	    !memcmp(out->items + out->count - length, scope, length)) {
		out->count -= length;
		put_text(out, "{lambda}::");
	}
	put_text(out, name);
}

// Appends the names of the scopes around `target`, each followed by "::". DIEs do not point to
// their parents, so the way is found from the top.
static void put_scopes(struct function_names *names, Dwarf_Die *target, int *budget,
		       struct buffer *out)
{
	Dwarf_Die scope;

	if (!dwarf_diecu(target, &scope, NULL, NULL))
		return;
	for (const Dwarf_Die *child; (*budget)-- > 0 &&
				     (child = child_around(names, &scope, target->addr)) &&
				     child->addr != target->addr;) {
		scope = *child;
		int tag = dwarf_tag(&scope);

		if (tag == DW_TAG_lexical_block)
			continue;
		struct description around = describe(&scope);

		// A definition can stand outside the scopes of its declaration.
		if (around.declaration.addr != scope.addr) {
			out->count = 0;
			put_scopes(names, &around.declaration, budget, out);
		}
		put_name(out, around.name
				      ?: tag == DW_TAG_namespace ? "(anonymous namespace)"
								 : UNNAMED_TYPE);
		put_text(out, "::");
	}
}

static bool is_cplusplus(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static struct pooled_frame name_function(struct function_names *names, Dwarf_Die *die, int language)
{
	struct description function = describe(die);
	struct pooled_frame frame = {
		.system_name =
			frame_table_string(names->table, function.linkage_name ?: function.name),
		.start_line = (uint32_t)function.start_line,
	};

	// gccgo's symbols spell punctuation in a code of their own.
	if (language == DW_LANG_Go)
		frame.name = frame_table_string(names->table, function.name);
	// gcc gives no linkage name to what is local to a unit, and `operator()` says little.
	if (is_cplusplus(language) && function.name && !function.linkage_name) {
		AUTO_BUFFER struct buffer qualified = { 0 };
		int budget = MAX_NESTING;

		put_scopes(names, &function.declaration, &budget, &qualified);
		put_name(&qualified, function.name);
		buffer_put_string(&qualified, "");
		frame.name = frame_table_string(names->table, (const char *)qualified.items);
	}
	return frame;
}

struct pooled_frame function_names_get(struct function_names *names, Dwarf_Die *die, int language)
{
	Dwarf_Attribute reference;
	Dwarf_Die origin;

	if (dwarf_tag(die) != DW_TAG_inlined_subroutine ||
	    !follow(dwarf_attr(die, DW_AT_abstract_origin, &reference), &origin))
		return name_function(names, die, language);
	struct pooled_frame *frame = hashmap_get(&names->by_origin, (uintptr_t)origin.addr);

	if (!frame) {
		frame = NEW(struct pooled_frame);
		*frame = name_function(names, &origin, language);
		hashmap_put(&names->by_origin, (uintptr_t)origin.addr, frame);
	}
	return *frame;
}

void function_names_free(struct function_names *names)
{
	HASHMAP_FOREACH(entry, &names->by_origin)
		free(entry->value);
	HASHMAP_FOREACH(entry, &names->children) {
		VEC_FREE(&((struct children *)entry->value)->dies);
		free(entry->value);
	}
	hashmap_free(&names->by_origin);
	hashmap_free(&names->children);
}
