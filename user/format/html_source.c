#include "format/html_source.h"

#include "base/numbers.h"
#include "base/text.h"
#include "format/source_file.h"

// The files with the most samples come first.
#define MAX_FILES 500
#define MAX_TEXT_BYTES (4 * MIB)
#define MAX_LINE_BYTES 400

struct named_file {
	uint32_t text;
	double value;
	VEC(uint32_t) lines; // with samples
};

// A page gets passed around, and a profile can name any file. So only code is read.
static bool is_code(const char *path)
{
	static const char endings[] = ".c.h.cc.cpp.cxx.hh.hpp.hxx.inc.tcc.S.s.go.rs.zig.py.rb.php."
				      "pl.pm.js.mjs.cjs.ts.java.kt.scala.";
	const char *ending = strrchr(text_basename(path), '.');
	AUTO_FREE char *wanted = mem_printf("%s.", ending ?: "none");

	return strstr(endings, wanted) != NULL;
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(((const struct named_file *)b)->value,
		       ((const struct named_file *)a)->value);
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static json_object *list_lines(const struct named_file *named, const struct source_file *file,
			       size_t *bytes)
{
	json_object *lines = json_object_new_array();
	uint64_t next = 1;

	VEC_FOREACH(line, &named->lines) {
		bool joins = line < VEC_LAST(&named->lines) && line[1] - *line <= LONGEST_QUIET_RUN;
		uint64_t last = MIN(joins ? line[1] : *line + CONTEXT_LINES, file->lines.count);

		for (next = MAX(next + CONTEXT_LINES, *line) - CONTEXT_LINES; next <= last;
		     next++) {
			AUTO_FREE char *whole = source_file_line(file, next);
			AUTO_FREE char *cut = mem_printf("%.*s", MAX_LINE_BYTES, whole);
			AUTO_FREE char *text = text_printable(cut);
			json_object *pair = json_object_new_array_ext(2);

			json_object_array_add(pair, json_object_new_int64((int64_t)next));
			json_object_array_add(pair, json_object_new_string(text));
			json_object_array_add(lines, pair);
			*bytes += strlen(text) + strlen("[12345,\"\"],");
		}
	}
	return lines;
}

static void add_file(const struct presentation *shown, const struct view *view,
		     struct named_file *named, json_object *sources, size_t *bytes)
{
	const struct view_side *side = &view->sides[SIDE_AFTER];
	const char *name = view_text(view, named->text);
	AUTO(source_file_free) struct source_file file = { 0 };

	VEC_SORT(&named->lines, compare_lines);
	// One that is too short is not the file that was built.
	if (!is_code(name) ||
	    !source_file_find(&file, name, shown->source_dirs.items, shown->source_dirs.count) ||
	    !file.is_public || *VEC_LAST(&named->lines) > file.lines.count)
		return;
	AUTO_FREE char *path =
		mem_printf("%s%s", file.path,
			   source_file_is_newer(&file, side->time_ns, side->duration_ns)
				   ? " (newer than the profile)"
				   : "");
	json_object *source = json_object_new_object();

	json_object_object_add(source, "file", json_object_new_int64(named->text));
	json_object_object_add(source, "path", json_object_new_string(path));
	json_object_object_add(source, "lines", list_lines(named, &file, bytes));
	json_object_array_add(sources, source);
}

json_object *html_sources(const struct presentation *shown, const struct view *view)
{
	json_object *sources = json_object_new_array();
	// In a comparison a line's number may be that of either build.
	size_t count = shown->has_no_source || view->compares ? 0 : pool_count(&view->texts);
	AUTO_FREE struct named_file *files = mem_alloc(count, sizeof(*files));
	size_t bytes = 0;

	if (!count)
		return sources;
	for (uint32_t i = 0; i < pool_count(&view->frames); i++) {
		const struct view_frame *frame = view_frame(view, i);

		files[frame->file].text = frame->file;
		if (frame->file && frame->line)
			VEC_PUSH(&files[frame->file].lines, frame->line);
	}
	VEC_FOREACH(stack, &view->stacks) {
		AUTO_FREE uint32_t *path = view_frames(view, stack);

		for (size_t at = 0; at < stack->depth; at++)
			files[view_frame(view, path[at])->file].value +=
				(double)llabs(stack->value);
	}
	qsort(files, count, sizeof(*files), compare_values);
	for (size_t i = 0; i < count; i++) {
		if (files[i].lines.count && i < MAX_FILES && bytes < MAX_TEXT_BYTES)
			add_file(shown, view, &files[i], sources, &bytes);
		VEC_FREE(&files[i].lines);
	}
	return sources;
}
