#include "format/format.h"

#include <strings.h>

#include "base/numbers.h"
#include "format/folded.h"
#include "format/html.h"
#include "format/pprof.h"
#include "format/svg.h"
#include "format/text.h"

static int write_pprof(const struct presentation *shown, struct buffer *out, struct error *err)
{
	return pprof_write(shown->sides[SIDE_AFTER].profile, out, err);
}

static const struct format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, .is_binary = true, .write = write_pprof },
	{ "folded", { ".folded" }, .can_compare = true, .write = folded_write },
	{ "html", { ".html", ".htm" }, .can_compare = true, .write = html_write },
	{ "svg", { ".svg" }, .can_compare = true, .write = svg_write },
	{ "txt", { ".txt" }, .can_compare = true, .write = text_write },
};

const struct format *format_default(void)
{
	return &formats[0];
}

const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		if (!strcasecmp(name, formats[i].name))
			return &formats[i];
	}
	return NULL;
}

const struct format *format_by_extension(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		for (const char *const *end = formats[i].extensions; *end; end++) {
			if (length >= strlen(*end) &&
			    !strcasecmp(path + length - strlen(*end), *end))
				return &formats[i];
		}
	}
	return NULL;
}

static void put(struct buffer *list, const char *separator, const char *text)
{
	buffer_put(list, separator, strlen(separator));
	buffer_put(list, text, strlen(text));
}

char *format_list(void)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		put(&list, i ? "), " : "", formats[i].name);
		for (size_t j = 0; formats[i].extensions[j]; j++)
			put(&list, j ? ", " : " (", formats[i].extensions[j]);
	}
	buffer_put_string(&list, ")");
	return (char *)list.items;
}
