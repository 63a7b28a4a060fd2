#include "format/svg.h"

#include <math.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "format/print.h"
#include "format/quantity.h"
#include "format/short_name.h"
#include "profile/call_tree.h"
#include "profile/change.h"

#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 17
#define LINE_HEIGHT 18
#define CHARACTER_WIDTH 6.65 // of a monospace font at 11 pixels
#define DEFAULT_MIN_PERCENT 0.1
// Viewers refuse a picture that is much taller.
#define MAX_DEPTH 1500
#define TITLE_COLUMNS 110
#define TOOLTIP_COLUMNS 400

struct colour {
	int hue;
	int saturation;
	int lightness;
};

struct picture {
	const struct presentation *shown;
	const struct view *view;
	struct buffer *out;
	int top; // of the graph
	uint32_t depth;
	double largest_change;
};

static const struct {
	const char *legend;
	struct colour colour;
} kinds[] = {
	[VIEW_USER] = { "user", { 30, 92, 68 } },
	[VIEW_INLINED] = { "inlined", { 150, 45, 72 } },
	[VIEW_KERNEL] = { "kernel", { 215, 80, 76 } },
	[VIEW_GAP] = { "truncated or lost", { 310, 45, 78 } },
	[VIEW_PROCESS] = { "process", { 220, 10, 84 } },
};
static const struct colour unchanged = { 220, 8, 88 };

// Not every viewer of SVG knows hsl().
static void print_fill(struct buffer *out, struct colour colour)
{
	static const int phases[] = { 0, 8, 4 }; // of red, green and blue, in twelfths of a turn
	double lightness = colour.lightness / 100.0;
	double reach = colour.saturation / 100.0 * fmin(lightness, 1 - lightness);

	print_text(out, " fill=\"#");
	for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
		double turn = fmod(phases[i] + colour.hue / 30.0, 12);
		double level = lightness - reach * CLAMP(fmin(turn - 3, 9 - turn), -1, 1);

		print_format(out, "%02x", (unsigned)lround(255 * level));
	}
	print_text(out, "\"");
}

static struct colour change_colour(double strength)
{
	return (struct colour){ strength > 0 ? 5 : 212, 85, 88 - (int)(24 * sqrt(fabs(strength))) };
}

static struct colour node_colour(const struct picture *picture, const struct call_node *node)
{
	const struct view *view = picture->view;

	if (view->compares) {
		struct change change = change_of(view, node->total);

		return change.is_noise || change.difference == 0
			       ? unchanged
			       : change_colour(change.difference / picture->largest_change);
	}
	if (!node->depth)
		return kinds[VIEW_PROCESS].colour;

	const struct view_frame *frame = view_frame(view, node->frame);
	const char *name = view_text(view, frame->name);
	uint64_t hash = hash_bytes(name, strlen(name));
	struct colour colour = kinds[frame->kind].colour;

	colour.hue += (int)(hash % 29) - 14;
	colour.lightness += (int)(hash / 29 % 9) - 4;
	return colour;
}

static void print_fitted(struct buffer *out, const char *text, size_t columns)
{
	AUTO_FREE char *fitted = name_shorten(text, columns);

	print_markup(out, fitted);
}

static void print_amount(const struct picture *picture, const struct call_node *node,
			 enum side side)
{
	const struct view *view = picture->view;

	print_format(picture->out, "%s, %.2f%%",
		     quantity_of(node->total[side], view_text(view, view->unit)).text,
		     view_share(view, side, node->total[side]));
}

static void print_tooltip(const struct picture *picture, const struct call_node *node,
			  const char *name)
{
	print_text(picture->out, "<title>");
	print_fitted(picture->out, name, TOOLTIP_COLUMNS);
	print_text(picture->out, " (");
	if (picture->view->compares) {
		print_amount(picture, node, SIDE_BEFORE);
		print_text(picture->out, " before; ");
	}
	print_amount(picture, node, SIDE_AFTER);
	print_text(picture->out, picture->view->compares ? " after)</title>" : ")</title>");
}

static void print_node(const struct picture *picture, const struct call_node *node)
{
	const struct view_frame *frame =
		node->depth ? view_frame(picture->view, node->frame) : NULL;
	const char *name = frame ? view_text(picture->view, frame->name) : "all";
	uint32_t row = picture->shown->inverted ? node->depth : picture->depth - node->depth;
	int y = picture->top + (int)row * ROW_HEIGHT;
	double x = MARGIN + node->left * GRAPH_WIDTH;
	double width = node->width * GRAPH_WIDTH;
	double columns = (width - 6) / CHARACTER_WIDTH;
	struct buffer *out = picture->out;

	print_text(out, "<g>");
	print_tooltip(picture, node, name);
	print_format(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"", x, y,
		     width - fmin(0.7, width / 4), ROW_HEIGHT - 1);
	print_fill(out, node_colour(picture, node));
	print_text(out, "/>");
	if (columns >= 3) {
		print_format(out, "<text x=\"%.1f\" y=\"%d\"%s>", x + 3, y + 12,
			     frame && frame->kind == VIEW_INLINED ? " font-style=\"italic\"" : "");
		print_fitted(out, name, (size_t)columns);
		print_text(out, "</text>");
	}
	print_text(out, "</g>\n");
}

// Returns where the next goes.
static double print_legend_entry(const struct picture *picture, double x, struct colour colour,
				 const char *text)
{
	int y = picture->top - LINE_HEIGHT - 6;

	print_format(picture->out, "<rect x=\"%.1f\" y=\"%d\" width=\"11\" height=\"11\"", x, y);
	print_fill(picture->out, colour);
	print_format(picture->out, "/><text x=\"%.1f\" y=\"%d\">%s</text>\n", x + 16, y + 10, text);
	return x + 34 + CHARACTER_WIDTH * (double)strlen(text);
}

static void print_legend(const struct picture *picture, const struct call_tree *tree)
{
	bool is_present[ARRAY_LEN(kinds)] = { 0 };
	double x = MARGIN;

	if (picture->view->compares) {
		x = print_legend_entry(picture, x, change_colour(1), "more");
		x = print_legend_entry(picture, x, change_colour(-1), "less");
		print_legend_entry(picture, x, unchanged,
				   change_knows_noise(picture->view) ? "within sampling noise"
								     : "same");
		return;
	}
	for (size_t i = 1; i < tree->count; i++)
		is_present[view_frame(picture->view, tree->items[i].frame)->kind] = true;
	for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++) {
		if (is_present[kind])
			x = print_legend_entry(picture, x, kinds[kind].colour, kinds[kind].legend);
	}
}

static void print_heading(const struct picture *picture, enum side side, int line)
{
	static const char *const prefixes[] = {
		[SIDE_AFTER] = "After: ", [SIDE_BEFORE] = "Before: "
	};
	AUTO_FREE char *title = presentation_title(picture->shown, picture->view, side);
	AUTO_FREE char *summary = presentation_summary(picture->shown, picture->view, side);

	print_format(picture->out,
		     "<text x=\"%d\" y=\"%d\" font-size=\"12\"><tspan font-weight=\"bold\">%s",
		     MARGIN, MARGIN + 12 + line * LINE_HEIGHT,
		     picture->view->compares ? prefixes[side] : "");
	print_fitted(picture->out, title, TITLE_COLUMNS / 2);
	print_text(picture->out, "</tspan> ");
	print_fitted(picture->out, summary, TITLE_COLUMNS);
	print_text(picture->out, "</text>\n");
}

int svg_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	AUTO(view_free) struct view view = { 0 };
	AUTO_VEC struct call_tree tree = { 0 };
	int ret = presentation_view(shown, &view, err);

	if (ret)
		return ret;
	struct picture picture = { shown, &view, out,
				   .top = MARGIN + (2 + view.compares) * LINE_HEIGHT + 12 };

	call_tree_make(&tree, &view, shown->inverted,
		       (shown->min_percent > 0 ? shown->min_percent : DEFAULT_MIN_PERCENT) / 100);
	VEC_FOREACH(node, &tree) {
		picture.depth = CLAMP(node->depth, picture.depth, MAX_DEPTH);
		picture.largest_change = fmax(picture.largest_change,
					      fabs(change_of(&view, node->total).difference));
	}
	int height = picture.top + ((int)picture.depth + 1) * ROW_HEIGHT + MARGIN;

	print_format(out,
		     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		     "viewBox=\"0 0 %d %d\" font-size=\"11\" fill=\"#1c1f26\" "
		     "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n"
		     "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
		     WIDTH, height, WIDTH, height);
	if (view.compares)
		print_heading(&picture, SIDE_BEFORE, 0);
	print_heading(&picture, SIDE_AFTER, view.compares);
	print_legend(&picture, &tree);
	VEC_FOREACH(node, &tree) {
		if (node->depth <= MAX_DEPTH)
			print_node(&picture, node);
	}
	print_text(out, "</svg>\n");
	return 0;
}
