// Appending text to a buffer, with no terminator.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

static inline void print_text(struct buffer *out, const char *text)
{
	buffer_put(out, text, strlen(text));
}

void print_format(struct buffer *out, const char *format, ...) PRINTF_LIKE(2);
// Valid UTF-8 as the content of an element of HTML or XML, or of a quoted attribute.
void print_markup(struct buffer *out, const char *text);
// Terminates the text and hands it over. The caller frees it.
char *print_finish(struct buffer *out);
