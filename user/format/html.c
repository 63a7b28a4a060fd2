// The page gets the stacks, not a tree: it filters, inverts and merges them itself, and only as
// far as it draws. page/data.js reads what is written here.
#include "format/html.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text.h"
#include "format/html_numbers.h"
#include "format/html_source.h"
#include "format/print.h"
#include "profile/change.h"
#include "profile/fractions.h"
#include "profile/sample_types.h"

// Each sample type in the menu takes as much room as a page of its own.
#define MAX_OTHER_TYPES 15

#define PAGE_FILE(name) ".incbin \"user/format/page/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection\n");            \
	extern const char symbol[] __attribute__((visibility("hidden")))

// clang-format off
EMBED(page_frame, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
// A module comes after those that it imports.
EMBED(page_script,
	PAGE_FILE("dom.js") PAGE_FILE("numbers.js") PAGE_FILE("data.js") PAGE_FILE("names.js")
	PAGE_FILE("quantities.js") PAGE_FILE("subset.js") PAGE_FILE("change.js") PAGE_FILE("tree.js")
	PAGE_FILE("functions.js") PAGE_FILE("search.js") PAGE_FILE("palette.js") PAGE_FILE("graph.js")
	PAGE_FILE("cells.js") PAGE_FILE("chart.js") PAGE_FILE("strip.js") PAGE_FILE("heat.js")
	PAGE_FILE("lanes.js") PAGE_FILE("filters.js") PAGE_FILE("address.js") PAGE_FILE("timeline.js")
	PAGE_FILE("headings.js") PAGE_FILE("tooltip.js") PAGE_FILE("table.js") PAGE_FILE("details.js")
	PAGE_FILE("view.js") PAGE_FILE("marking.js") PAGE_FILE("main.js"));
// clang-format on

static json_object *describe_range(int64_t since_ms, int64_t until_ms)
{
	json_object *range = json_object_new_object();

	json_object_object_add(range, "since", json_object_new_int64(since_ms));
	json_object_object_add(range, "until", json_object_new_int64(until_ms));
	return range;
}

static json_object *list_rates(const double *rates, size_t count, bool are_known)
{
	json_object *list = json_object_new_array();

	for (size_t i = 0; i < count; i++)
		json_object_array_add(
			list,
			json_object_new_int64(are_known ? llround(MIN(rates[i], 0x1p62)) : -1));
	return list;
}

static json_object *describe_store(const struct presentation *shown, const struct view *view)
{
	const struct profile *profile = shown->sides[SIDE_AFTER].profile;
	// The store knows the load of only one type.
	bool has_load = !strcmp(view_text(view, view->type),
				profile_string(profile, VEC_LAST(&profile->sample_types)->type));
	const struct page_store *store = shown->store;
	json_object *about = json_object_new_object();
	json_object *ranges = json_object_new_array();

	for (enum side side = 0; side < SIDE_COUNT && shown->sides[side].profile; side++) {
		const struct timeline *timeline = &shown->sides[side].profile->timeline;

		json_object_array_add(ranges, describe_range(timeline->start_ms, timeline->end_ms));
	}
	json_object_object_add(about, "covered", describe_range(store->since_ms, store->until_ms));
	json_object_object_add(about, "cellMs", json_object_new_int64(store->cell_ms));
	json_object_object_add(about, "means",
			       list_rates(store->means, store->cell_count, has_load));
	json_object_object_add(about, "peaks",
			       list_rates(store->peaks, store->cell_count, has_load));
	json_object_object_add(about, "ranges", ranges);
	json_object_object_add(about, "isReduced", json_object_new_boolean(store->is_reduced));
	json_object_object_add(about, "note", json_object_new_string(store->note));
	return about;
}

static void add_time(const struct presentation *shown, const struct view *view, json_object *about)
{
	const struct timeline *timeline = &shown->sides[SIDE_AFTER].profile->timeline;

	if (shown->store)
		json_object_object_add(about, "store", describe_store(shown, view));
	if (!html_has_times(shown))
		return;
	json_object *time = describe_range(timeline->start_ms, timeline->end_ms);

	json_object_object_add(time, "resolutionMs",
			       json_object_new_int64(timeline->resolution_ms));
	json_object_object_add(about, "time", time);
}

static json_object *list_renamed(const struct view *view)
{
	json_object *list = json_object_new_array();

	VEC_FOREACH(names, &view->renamed) {
		json_object *pair = json_object_new_array();

		json_object_array_add(pair, json_object_new_string(view_text(view, names->key)));
		json_object_array_add(pair, json_object_new_string(view_text(view, names->value)));
		json_object_array_add(list, pair);
	}
	return list;
}

static json_object *describe_side(const struct presentation *shown, const struct view *view,
				  enum side side)
{
	AUTO_FREE char *title = presentation_title(shown, view, side);
	AUTO_FREE char *summary = presentation_summary(shown, view, side);
	json_object *about = json_object_new_object();

	json_object_object_add(about, "title", json_object_new_string(title));
	json_object_object_add(about, "summary", json_object_new_string(summary));
	json_object_object_add(about, "ticksPerValue",
			       json_object_new_double(change_ticks_per_value(view, side)));
	return about;
}

static void put_about(const struct presentation *shown, const struct view *view, struct buffer *out)
{
	json_object *about = json_object_new_object();
	json_object *sides = json_object_new_array();
	json_object *texts = json_object_new_array();
	AUTO_FREE char *filter = text_printable(shown->filter ?: "");

	json_object_array_add(sides, describe_side(shown, view, SIDE_AFTER));
	if (view->compares)
		json_object_array_add(sides, describe_side(shown, view, SIDE_BEFORE));
	for (uint32_t i = 0; i < pool_count(&view->texts); i++)
		json_object_array_add(texts, json_object_new_string(view_text(view, i)));
	json_object_object_add(about, "sides", sides);
	json_object_object_add(about, "texts", texts);
	json_object_object_add(about, "filter", json_object_new_string(filter));
	json_object_object_add(about, "renamed", list_renamed(view));
	json_object_object_add(about, "sources", html_sources(shown, view));
	add_time(shown, view, about);
	json_object_object_add(about, "type", json_object_new_string(view_text(view, view->type)));
	json_object_object_add(about, "unit", json_object_new_string(view_text(view, view->unit)));
	json_object_object_add(
		about, "decimals",
		json_object_new_int(MAX(fractions_decimals(view_text(view, view->unit)), 0)));
	json_object_object_add(about, "absolute", json_object_new_boolean(view->is_absolute));
	json_object_object_add(about, "unevenRanges",
			       json_object_new_boolean(view->has_uneven_ranges));
	json_object_object_add(about, "inverted", json_object_new_boolean(shown->inverted));
	json_object_object_add(about, "noiseSigmas", json_object_new_int(NOISE_SIGMAS));

	// With no `<`, nothing in a name can end the element or start a comment in it.
	for (const char *at = json_object_to_json_string_ext(about, JSON_C_TO_STRING_NOSLASHESCAPE);
	     *at; at++) {
		if (*at == '<')
			print_text(out, "\\u003c");
		else
			VEC_PUSH(out, (uint8_t)*at);
	}
	json_object_put(about);
}

// Copies the page's frame up to the mark, and moves past it.
static void put_until(const char **rest, const char *mark, struct buffer *out)
{
	const char *found = strstr(*rest, mark);

	buffer_put(out, *rest, (size_t)(found - *rest));
	*rest = found + strlen(mark);
}

// A module in one file with others cannot import them, so all become one script.
static void put_script(struct buffer *out)
{
	for (const char *line = page_script, *end; *line; line = end + 1) {
		bool is_import = text_starts_with(line, "import ");

		end = strchr(is_import ? strchr(line, ';') : line, '\n');
		if (text_starts_with(line, "export "))
			line += strlen("export ");
		if (!is_import)
			buffer_put(out, line, (size_t)(end + 1 - line));
	}
}

// The first sample type's elements have no number in their ids.
static int put_data(const struct presentation *shown, size_t number, struct buffer *out,
		    struct error *err)
{
	AUTO(view_free) struct view view = { 0 };
	AUTO_FREE char *suffix = number ? mem_printf("-%zu", number) : mem_strdup("");
	int ret = presentation_view(shown, &view, err);

	if (ret)
		return ret;
	print_format(out, "<script id=\"numbers%s\" type=\"text/plain\" data-type=\"", suffix);
	print_markup(out, view_text(&view, view.type));
	print_text(out, "\">");
	html_put_numbers(shown, &view, out);
	print_format(out, "</script>\n<script id=\"about%s\" type=\"application/json\">", suffix);
	put_about(shown, &view, out);
	print_text(out, "</script>\n");
	return 0;
}

// A timer's count of samples would give the same picture as its time.
static void put_other_types(const struct presentation *shown, struct buffer *out)
{
	const struct profile *profile = shown->sides[SIDE_AFTER].profile;
	size_t chosen = 0;
	size_t count = 0;

	sample_type_choose(profile, shown->sample_type, &chosen, NULL);
	for (size_t i = 0; i < profile->sample_types.count && count < MAX_OTHER_TYPES; i++) {
		struct presentation other = *shown;

		other.sample_type = profile_string(profile, profile->sample_types.items[i].type);
		for (enum side side = 0; side < SIDE_COUNT; side++) {
			other.sides[side].whole = 0;
			other.sides[side].thinned_to = 0;
		}
		if (i != chosen && strcmp(other.sample_type, "samples") != 0)
			count += !put_data(&other, count + 1, out, NULL);
	}
}

int html_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	const char *rest = page_frame;

	put_until(&rest, "@STYLE@", out);
	print_text(out, page_style);
	put_until(&rest, "@DATA@", out);
	int ret = put_data(shown, 0, out, err);

	if (ret)
		return ret;
	put_other_types(shown, out);
	put_until(&rest, "@SCRIPT@", out);
	put_script(out);
	print_text(out, rest);
	return 0;
}
