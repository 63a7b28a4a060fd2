#include "runtime/perf_map/name.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

// What follows the kind of code and the mark of its tier, or NULL.
static const char *after_v8_prefix(const char *raw)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		if (!text_starts_with(raw, kinds[i]))
			continue;
		raw += strlen(kinds[i]);
		// `o` marks code that a running loop was moved to, and `'` code for one closure.
		raw += raw[0] == 'o' && raw[1] && strchr("+*", raw[1]);
		if (*raw && strchr("~^+*", *raw))
			raw += 1 + (raw[1] == '\'');
		return raw;
	}
	return NULL;
}

// Cuts `:NUMBER` off the end, and returns the number, or 0.
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return (uint32_t)MIN(strtoull(colon + 1, NULL, 10), INT32_MAX);
}

// Both a function's name and its file's may have spaces.
static char *space_before_file(char *text)
{
	return strstr(text, " file://") ?: strstr(text, " /") ?: strrchr(text, ' ');
}

// V8 writes `JS:*NAME FILE:LINE:COLUMN`.
void jit_name_add(struct names *names, const char *raw)
{
	struct source_frame frame = { .name = raw, .system_name = raw, .file = "" };
	const char *rest = after_v8_prefix(raw);
	AUTO_FREE char *text = mem_strdup(rest ?: "");
	AUTO_FREE char *anonymous = NULL;
	char *space = space_before_file(text);
	uint32_t last = space ? cut_number(space) : 0;

	if (last) {
		*space = '\0';
		frame.start_line = cut_number(space + 1) ?: last;
		frame.file = space + 1 + (text_starts_with(space + 1, "file://") ? 7 : 0);
		frame.name = *text ? text
				   : (anonymous = mem_printf("(anonymous) %s:%u",
							     text_basename(frame.file),
							     frame.start_line));
	}
	names_add_address(names, &frame, 1);
}
