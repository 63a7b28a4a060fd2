#include "format/format.h"

#include <strings.h>

#include "base/numbers.h"
#include "format/folded.h"
#include "format/html.h"
#include "format/json.h"
#include "format/markdown.h"
#include "format/otlp.h"
#include "format/perf_script.h"
#include "format/pprof.h"
#include "format/print.h"
#include "format/svg.h"
#include "format/text.h"

static int write_pprof(const struct presentation *shown, struct buffer *out, struct error *err)
{
	return pprof_write(shown->sides[SIDE_AFTER].profile, out, err);
}

static int write_otlp(const struct presentation *shown, struct buffer *out, struct error *err)
{
	return otlp_write(shown->sides[SIDE_AFTER].profile, out, err);
}

static const struct format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, .is_binary = true, .write = write_pprof },
	{ "folded",
	  { ".folded" },
	  .can_compare = true,
	  .shows_only_functions = true,
	  .write = folded_write },
	{ "html", { ".html", ".htm" }, .can_compare = true, .write = html_write },
	{ "svg",
	  { ".svg" },
	  .can_compare = true,
	  .shows_only_functions = true,
	  .write = svg_write },
	{ "txt",
	  { ".txt" },
	  .can_compare = true,
	  .shows_only_functions = true,
	  .write = text_write },
	{ "markdown",
	  { ".md" },
	  .can_compare = true,
	  .shows_only_functions = true,
	  .write = markdown_write },
	{ "json", { ".json" }, .can_compare = true, .write = json_write },
	{ "perf-script", { ".perf" }, .write = perf_script_write },
	{ "otlp", { ".otlp" }, .is_binary = true, .write = write_otlp },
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

char *format_list(void)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		print_format(&list, "%s%s", i ? "), " : "", formats[i].name);
		for (size_t j = 0; formats[i].extensions[j]; j++)
			print_format(&list, "%s%s", j ? ", " : " (", formats[i].extensions[j]);
	}
	print_text(&list, ")");
	return print_finish(&list);
}
