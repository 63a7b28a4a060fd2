#include "format/short_name.h"

#include <wchar.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/print.h"

#define CUT ".."
#define CUT_COLUMNS 2
// Brackets deeper than this are emptied at the first try.
#define DEEPEST_KEPT 4
// In fewer columns, two scraps of a name say less than one.
#define MIN_COLUMNS_FOR_BOTH_ENDS 16

// Moves past one character.
static size_t take_columns(const char **text)
{
	const char *start = *text;
	mbstate_t state = { 0 };
	wchar_t code;

	for (++*text; (**text & 0xc0) == 0x80;)
		++*text;
	size_t size = (size_t)(*text - start);

	if (size == 1 || mbrtowc(&code, start, size, &state) != size || wcwidth(code) < 0)
		return 1;
	return (size_t)wcwidth(code);
}

size_t name_columns(const char *text)
{
	size_t columns = 0;

	while (*text)
		columns += take_columns(&text);
	return columns;
}

// The length of an operator's name or an arrow at `at`, whose signs are no brackets.
static size_t operator_length(const char *at)
{
	if (text_starts_with(at, "->"))
		return 2;
	if (!text_starts_with(at, "operator"))
		return 0;
	size_t word = strlen("operator");

	return word + (text_starts_with(at + word, "()") ? 2 : strspn(at + word, "<>=-"));
}

// Empties the brackets inside `kept` levels of others. Those that begin a name or one of its parts
// stay, since they say whose it is: `<T as Trait>::f`, `pkg.(*T).f`.
static char *empty_brackets(const char *name, const char *pair, size_t kept)
{
	struct buffer out = { 0 };
	size_t emptied_from = 0;
	size_t emptied = 0; // levels open since then
	size_t depth = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(at);
		bool opens = !length && *at == pair[0];
		bool closes = !length && *at == pair[1];

		if (opens && emptied) {
			emptied++;
		} else if (opens && depth >= kept && at > name && !strchr(".: ", at[-1])) {
			emptied = 1;
			emptied_from = out.count + 1;
		} else if (opens) {
			depth++;
		} else if (closes && emptied) {
			if (!--emptied && out.count > emptied_from + CUT_COLUMNS) {
				out.count = emptied_from;
				print_text(&out, CUT);
			}
		} else if (closes && depth) {
			depth--;
		}
		length = MAX(length, 1);
		buffer_put(&out, at, length);
		at += length;
	}
	return print_finish(&out);
}

// The end says most: the function itself, or the file and line.
static char *cut_middle(const char *name, size_t columns)
{
	size_t cut = columns > 2 * CUT_COLUMNS ? CUT_COLUMNS : 0;
	size_t head_room = (columns - cut) / (columns < MIN_COLUMNS_FOR_BOTH_ENDS ? 1 : 3);
	size_t left = name_columns(name);
	const char *head_end = name;
	size_t head = 0;

	for (const char *next = name; *next; head_end = next) {
		size_t width = take_columns(&next);

		if (head + width > head_room)
			break;
		head += width;
	}
	const char *tail = name;

	while (*tail && head + cut + left > columns)
		left -= take_columns(&tail);
	return mem_printf("%.*s%s%s", (int)(head_end - name), name, cut ? CUT : "",
			  cut ? tail : "");
}

char *name_shorten(const char *name, size_t columns)
{
	AUTO_FREE char *text = mem_strdup(name);

	for (size_t kept = DEEPEST_KEPT + 1; kept-- && name_columns(text) > columns;) {
		for (const char *pair = "<>()"; *pair && name_columns(text) > columns; pair += 2) {
			AUTO_FREE char *longer = text;

			text = empty_brackets(longer, pair, kept);
		}
	}
	const char *rest = text;

	while (columns < MIN_COLUMNS_FOR_BOTH_ENDS && strnlen(rest, columns + 1) > columns &&
	       strstr(rest, "::"))
		rest = strstr(rest, "::") + 2;
	return name_columns(rest) > columns ? cut_middle(rest, columns) : mem_strdup(rest);
}
