// The call tree. In a file each level is indented. A terminal has no room for that, so there an
// only child stands right under its caller and only branches indent.
#include "base/numbers.h"
#include "format/text_page.h"
#include "profile/call_tree.h"

#define DEFAULT_MIN_PERCENT 0.5
// Without a limit, the text of a deep stack would grow with the square of its depth.
#define MAX_INDENTED_LEVELS 2048

static int compare_widths(const void *a, const void *b)
{
	return COMPARE(*(const double *)b, *(const double *)a);
}

// Keeps the widest nodes. No child is wider than its parent or comes before it, so none is
// orphaned.
static void keep_widest(struct call_tree *tree, size_t count)
{
	AUTO_VEC VEC(double) widths = { 0 };
	size_t kept = 0;
	size_t ties = 0;

	// The root's width is exact, and a sum that should equal it may be a little more.
	VEC_FOREACH(node, tree)
		VEC_PUSH(&widths, node->width = MIN(node->width, 1));
	if (count >= widths.count)
		return;
	VEC_SORT(&widths, compare_widths);
	double least = widths.items[count - 1];

	for (size_t i = 0; i < count; i++)
		ties += widths.items[i] == least;
	VEC_FOREACH(node, tree) {
		if (node->width == least && ties)
			ties--;
		else if (node->width <= least)
			continue;
		tree->items[kept++] = *node;
	}
	tree->count = kept;
}

// `guides` holds what continues each open branch, and `ends` its length at each depth.
static void print_guides(struct buffer *out, const struct call_node *node, char *guides,
			 size_t *ends)
{
	size_t end = ends[node->depth - 1];

	buffer_put(out, guides, end);
	if (node->has_sibling) {
		print_text(out, node->is_last ? "`-" : "|-");
		guides[end++] = node->is_last ? ' ' : '|';
		guides[end++] = ' ';
	}
	ends[node->depth] = end;
}

void text_tree_make(const struct text_page *page, struct call_tree *tree)
{
	const struct presentation *shown = page->shown;
	double min_percent = shown->min_percent > 0 ? shown->min_percent : DEFAULT_MIN_PERCENT;

	call_tree_make(tree, page->view, shown->inverted, min_percent / 100);
	if (shown->rows && shown->rows != ALL_ROWS)
		keep_widest(tree, shown->rows + 1);
}

void text_tree_print(const struct text_page *page)
{
	const struct presentation *shown = page->shown;
	const struct view *view = page->view;
	AUTO_VEC struct call_tree tree = { 0 };

	text_tree_make(page, &tree);
	AUTO_FREE size_t *ends = mem_alloc(tree.count, sizeof(*ends));
	AUTO_FREE char *guides = mem_alloc(tree.count, 2);

	// A stack that ends at a node of an inverted tree says nothing about that node's own time.
	if (!shown->inverted)
		page_print_value_heading(page, "self");
	page_print_value_heading(page, "total");
	print_format(page->out, " function, then its %s\n",
		     shown->inverted ? "callers" : "callees");
	for (size_t i = 1; i < tree.count; i++) {
		const struct call_node *node = &tree.items[i];

		if (!shown->inverted)
			page_print_value(page, node->self[SIDE_AFTER]);
		page_print_value(page, node->total[SIDE_AFTER]);
		print_text(page->out, " ");
		if (shown->columns)
			print_guides(page->out, node, guides, ends);
		else
			print_format(page->out, "%*s",
				     2 * (int)MIN(node->depth - 1, MAX_INDENTED_LEVELS), "");
		page_print_name(page, view_text(view, view_frame(view, node->frame)->name));
	}
}
