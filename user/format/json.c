#include "format/json.h"

#include <json-c/json.h>
#include <math.h>

#include "base/numbers.h"
#include "format/text_page.h"
#include "profile/call_tree.h"
#include "profile/change.h"
#include "profile/gate.h"

static json_object *put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

static void put_text(json_object *object, const char *key, const char *text)
{
	put(object, key, json_object_new_string(text));
}

static void put_whole(json_object *object, const char *key, int64_t value)
{
	put(object, key, json_object_new_int64(value));
}

// JSON has no infinity, so that is null.
static void put_real(json_object *object, const char *key, double value)
{
	AUTO_FREE char *text = mem_printf("%.15g", value);

	put(object, key, isfinite(value) ? json_object_new_double_s(value, text) : NULL);
}

static json_object *add_row(json_object *rows, const char *name)
{
	json_object *row = json_object_new_object();

	json_object_array_add(rows, row);
	put_text(row, "name", name);
	return row;
}

static void put_values(json_object *object, const int64_t *self, const int64_t *total,
		       enum side side)
{
	put_whole(object, "self", self[side]);
	put_whole(object, "total", total[side]);
}

static void put_side(json_object *object, const struct view_side *side)
{
	put_whole(object, "total", side->kept);
	put_whole(object, "whole", side->whole);
	if (side->ticks > 0)
		put_whole(object, "samples", llround(fmin(side->ticks, 0x1p62)));
	if (side->time_ns > 0)
		put_whole(object, "time_ns", side->time_ns);
	if (side->duration_ns > 0)
		put_whole(object, "duration_ns", side->duration_ns);
}

static void put_line(json_object *row, const struct view *view, const struct view_frame *frame)
{
	put_text(row, "function", view_text(view, frame->name));
	put_text(row, "file", view_text(view, frame->file));
	put_whole(row, "line", frame->line);
}

static void put_change(json_object *row, const struct text_page *page, const struct tally_row *sums)
{
	struct change change =
		change_of(page->view, page->shown->by_total ? sums->total : sums->self);

	put_values(put(row, "before", json_object_new_object()), sums->self, sums->total,
		   SIDE_BEFORE);
	put_real(row, "change", change.difference);
	put_text(row, "verdict",
		 change.difference == 0 ? "same"
		 : change.is_noise
			 ? verdict_name(VERDICT_NOISE)
			 : verdict_name(change.difference > 0 ? VERDICT_MORE : VERDICT_LESS));
}

static void put_table(json_object *rows, const struct text_page *page)
{
	AUTO(tally_free) struct tally tally = { 0 };
	bool by_line = tally_by_word(page_tally(page, &tally)) == BY_LINE;

	if (page->view->compares)
		text_changes_sort(page, &tally);
	else
		tally_sort(&tally, page->shown->by_total);
	for (size_t i = 0; i < MIN(tally.rows.count, page->shown->rows ?: ALL_ROWS); i++) {
		const struct tally_row *sums = &tally.rows.items[i];
		json_object *row = add_row(rows, sums->name);

		put_values(row, sums->self, sums->total, SIDE_AFTER);
		if (by_line)
			put_line(row, page->view, view_frame(page->view, sums->example));
		if (page->view->compares)
			put_change(row, page, sums);
	}
}

static void put_tree(json_object *rows, const struct text_page *page)
{
	AUTO_VEC struct call_tree tree = { 0 };

	text_tree_make(page, &tree);
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.items[i];
		json_object *row = add_row(
			rows, view_text(page->view, view_frame(page->view, node->frame)->name));

		put_values(row, node->self, node->total, SIDE_AFTER);
		put_whole(row, "depth", node->depth - 1);
	}
}

static void put_judged(json_object *object, const struct gate_row *row, json_object *before)
{
	put_real(object, "total", row->total[SIDE_AFTER]);
	put_real(before, "total", row->total[SIDE_BEFORE]);
	put_real(object, "change_percent", row->growth);
	put_real(object, "noise_percent", row->noise);
	put(object, "corrected", json_object_new_boolean(row->is_corrected));
	put_text(object, "verdict", verdict_name(row->verdict));
}

static void put_gate(json_object *report, const struct gate *gate, size_t limit)
{
	json_object *before = put(report, "before", json_object_new_object());

	put_judged(report, &gate->whole, before);
	put_whole(report, "runs", (int64_t)gate->options.runs[SIDE_AFTER]);
	put_whole(before, "runs", (int64_t)gate->options.runs[SIDE_BEFORE]);
	put(report, "failed", json_object_new_boolean(gate->failures > 0));

	json_object *rows = put(report, "rows", json_object_new_array());

	for (size_t i = 0; i < MIN(gate->rows.count, limit); i++) {
		const struct gate_row *judged = &gate->rows.items[i];
		json_object *row = add_row(rows, judged->name);

		put_real(row, "self", judged->self[SIDE_AFTER]);
		before = put(row, "before", json_object_new_object());
		put_real(before, "self", judged->self[SIDE_BEFORE]);
		put_judged(row, judged, before);
	}
}

static void put_report(json_object *report, const struct text_page *page)
{
	const struct view *view = page->view;

	put_text(report, "sample_type", view_text(view, view->type));
	put_text(report, "unit", view_text(view, view->unit));
	if (page->shown->gate) {
		put_gate(report, page->shown->gate, page->shown->rows ?: ALL_ROWS);
		return;
	}
	put_side(report, &view->sides[SIDE_AFTER]);
	if (view->compares)
		put_side(put(report, "before", json_object_new_object()),
			 &view->sides[SIDE_BEFORE]);
	(page->shown->as_tree ? put_tree : put_table)(put(report, "rows", json_object_new_array()),
						      page);
}

int json_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	AUTO(view_free) struct view view = { 0 };

	if (shown->as_timeline || shown->source.count || shown->listing) {
		error_say(err, -ENOTSUP,
			  "--timeline, --source and --disassemble have no JSON form");
		return error_remedy(err, -ENOTSUP,
				    "The table has one, with any --by, and so has --tree.");
	}
	int ret = presentation_view(shown, &view, err);

	if (ret)
		return ret;
	json_object *report = json_object_new_object();

	put_report(report, &(struct text_page){ .shown = shown, .view = &view });
	const char *text = json_object_to_json_string_ext(
		report, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	if (!text)
		mem_exhausted();
	print_text(out, text);
	print_text(out, "\n");
	json_object_put(report);
	return 0;
}
