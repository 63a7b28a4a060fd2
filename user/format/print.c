#include "format/print.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/text.h"

void print_format(struct buffer *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);

	va_end(args);
	size_t size = (size_t)MAX(length, 0) + 1;

	va_start(args, format);
	vsnprintf((char *)VEC_GROW(out, size), size, format, args);
	va_end(args);
	out->count--;
}

void print_markup(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		// XML has no way to write U+FFFE and U+FFFF.
		if (text_starts_with(text, "\xef\xbf\xbe") ||
		    text_starts_with(text, "\xef\xbf\xbf")) {
			print_text(out, "\xef\xbf\xbd");
			text += 2;
		} else if (strchr("<>&\"'", *text)) {
			print_format(out, "&#%d;", *text);
		} else {
			buffer_put(out, text, 1);
		}
	}
}

char *print_finish(struct buffer *out)
{
	buffer_put_string(out, "");
	char *text = (char *)out->items;

	*out = (struct buffer){ 0 };
	return text;
}
