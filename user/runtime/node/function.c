#include "runtime/node/function.h"

#include <ctype.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/node/scripts.h"

#define WORD sizeof(__u64)
// Up to Node 20, a function that a debugger has seen reaches its script through this field.
#define DEBUG_INFO_SCRIPT 24

// A ScopeInfo has its flags, two counts, and from Node 24 its start and end. Then come the names of
// its variables or a table of them, a word for each, and the parts that the flags announce.
#define SCOPE_VARIABLE_COUNT 3
#define SCOPE_START 4
#define MAX_LISTED_NAMES 74
enum {
	HAS_CLASS_VARIABLE = 1 << 10,
	HAS_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
};

struct declaration {
	__u64 name;
	__u64 inferred_name; // as `Cart.total` for what is assigned to Cart.prototype.total
	uint32_t start;
};

static bool read_declaration(struct node_heap *heap, __u64 shared, struct declaration *out)
{
	__u64 scope = node_field(heap, shared, heap->facts.shared_scope_info);
	bool has_start_first = heap->facts.scope_first_variable > SCOPE_VARIABLE_COUNT;
	__u64 flags = node_field(heap, scope, WORD) >> (has_start_first ? 0 : NODE_INTEGER_SHIFT);
	__u64 count = (__u32)node_integer(node_field(heap, scope, SCOPE_VARIABLE_COUNT * WORD));
	__u64 next = 1 + heap->facts.scope_first_variable + (count > MAX_LISTED_NAMES ? 1 : count) +
		     count + !!(flags & HAS_CLASS_VARIABLE);

	*out = (struct declaration){ 0 };
	// The first function of a script is the script itself.
	if (!(__u32)node_field(heap, shared, heap->facts.layout.shared_literal_id))
		return true;
	if (flags & HAS_NAME) {
		out->name = node_field(heap, scope, next * WORD);
		next += 2;
	}
	if (flags & HAS_INFERRED_NAME)
		out->inferred_name = node_field(heap, scope, next++ * WORD);
	out->start =
		(uint32_t)MAX(node_integer(node_field(
				      heap, scope, (has_start_first ? SCOPE_START : next) * WORD)),
			      0);
	return node_type_of(heap, scope) == heap->facts.scope_info_type;
}

// "" for what is no string, and NULL for what the collector is moving.
static char *read_string(struct node_heap *heap, __u64 value)
{
	if (node_is_pointer(value) && node_type_of(heap, value) == UINT16_MAX)
		return NULL;
	return node_read_text(heap, value, 0, (size_t)MAX(node_string_length(heap, value), 0));
}

// NULL if it cannot be read, and "" if it has none.
static char *read_name(struct node_heap *heap, const struct declaration *declaration, __u64 source,
		       const struct node_member *member)
{
	AUTO_FREE char *name = read_string(heap, declaration->name);

	if (name && !*name)
		return read_string(heap, declaration->inferred_name);
	if (!name || !member)
		return TAKE(name);
	AUTO_FREE char *class =
		node_read_text(heap, source, member->class_position, member->class_length);

	// A constructor has the name of its class.
	return class && strcmp(class, name) != 0 ? mem_printf("%s.%s", class, name) : TAKE(class);
}

// A module's name is a URL. Changes it in place.
static const char *path_of(char *name)
{
	char *to = name;

	if (!text_starts_with(name, "file://"))
		return *name ? name : "[eval]";
	for (const char *from = name + strlen("file://"); *from; from++) {
		bool is_escape =
			*from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);

		*to++ = (char)(is_escape ? strtol((char[]){ from[1], from[2], 0 }, NULL, 16)
					 : *from);
		from += is_escape ? 2 : 0;
	}
	*to = '\0';
	return name;
}

__u64 node_function_add(struct node_heap *heap, __u64 shared, struct vm_table *table)
{
	__u64 object = node_field(heap, shared, heap->facts.layout.shared_script);
	struct declaration declaration;

	if (node_type_of(heap, object) == heap->facts.debug_info_type)
		object = node_field(heap, object, DEBUG_INFO_SCRIPT);
	if (node_type_of(heap, shared) != heap->facts.shared_type ||
	    node_type_of(heap, object) != heap->facts.script_type ||
	    !read_declaration(heap, shared, &declaration))
		return 0;
	const struct node_script *script = node_script_find(heap, object);

	if (!script)
		return 0;
	AUTO_FREE char *name =
		read_name(heap, &declaration, node_field(heap, object, heap->facts.script_source),
			  node_members_at(&script->members, declaration.start));
	AUTO_FREE char *url = read_string(heap, node_field(heap, object, heap->facts.script_name));

	if (!name || !url)
		return 0;
	const char *file = path_of(url);
	struct node_position start = node_script_position(script, declaration.start);
	AUTO_FREE char *anonymous =
		start.line
			? mem_printf("(anonymous) %s:%u:%u", text_basename(file), start.line,
				     start.column)
			: mem_printf("(anonymous) %s+%u", text_basename(file), declaration.start);

	vm_table_add_function(table, *name ? name : anonymous, file, start.line);
	return object;
}
