#include "profile/call_tree.h"

#include <math.h>

#include "base/numbers.h"

// A node, and its stacks as a range of `order`.
struct branch {
	struct call_node node;
	const char *name;
	size_t begin;
	size_t end;
	double heaviest;
};

struct grower {
	const struct view *view;
	bool inverted;
	double min_width;
	double scales[SIDE_COUNT];
	uint32_t *order;  // indexes of stacks
	uint32_t *copy;	  // of a range of `order`
	uint32_t *groups; // by name: the index in `children` plus one, or 0
	VEC(struct branch) children;
	VEC(struct branch) waiting;
};

// What a value of 1 on that side adds to a width.
static double scale_of(const struct view *view, enum side side)
{
	double weights[SIDE_COUNT];
	double sum = 0;

	for (enum side each = 0; each < SIDE_COUNT; each++) {
		weights[each] = view->is_absolute ? 1 : view_share(view, each, 1);
		sum += weights[each] * (double)view->sides[each].kept;
	}
	return sum > 0 ? weights[side] / sum : 0;
}

// False if the stack ends above that level.
static bool frame_at(const struct grower *grower, const struct view_stack *stack, uint32_t level,
		     uint32_t *frame)
{
	uint32_t depth = view_tree_depth(grower->view, stack);

	if (level < depth)
		*frame = view_tree_frame(grower->view, stack,
					 grower->inverted ? depth - 1 - level : level);
	return level < depth;
}

// Leaves in each child's `end` the number of its stacks.
static void sum_children(struct grower *grower, struct branch *parent)
{
	const struct view *view = grower->view;

	grower->children.count = 0;
	for (size_t i = parent->begin; i < parent->end; i++) {
		const struct view_stack *stack = &view->stacks.items[grower->order[i]];
		double width = fabs((double)stack->value) * grower->scales[stack->side];
		uint32_t frame;

		if (!frame_at(grower, stack, parent->node.depth, &frame)) {
			parent->node.self[stack->side] += stack->value;
			continue;
		}
		uint32_t name = view_frame(view, frame)->name;

		if (!grower->groups[name]) {
			VEC_PUSH(&grower->children,
				 { .node = { frame, .depth = parent->node.depth + 1 },
				   .name = view_text(view, name) });
			grower->groups[name] = (uint32_t)grower->children.count;
		}
		struct branch *child = &grower->children.items[grower->groups[name] - 1];

		child->node.total[stack->side] += stack->value;
		child->node.width += width;
		child->end++;
		if (width > child->heaviest) {
			child->heaviest = width;
			child->node.frame = frame;
		}
	}
}

static void deal_stacks(struct grower *grower, const struct branch *parent)
{
	const struct view *view = grower->view;
	size_t next = parent->begin;
	uint32_t frame;

	if (!grower->children.items)
		return;
	VEC_FOREACH(child, &grower->children) {
		child->begin = next;
		next += child->end;
		child->end = child->begin;
	}
	memcpy(grower->copy, grower->order + parent->begin,
	       (parent->end - parent->begin) * sizeof(uint32_t));
	for (size_t i = 0; i < parent->end - parent->begin; i++) {
		if (!frame_at(grower, &view->stacks.items[grower->copy[i]], parent->node.depth,
			      &frame))
			continue;
		uint32_t group = grower->groups[view_frame(view, frame)->name];

		grower->order[grower->children.items[group - 1].end++] = grower->copy[i];
	}
	VEC_FOREACH(child, &grower->children)
		grower->groups[view_frame(view, child->node.frame)->name] = 0;
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left;
	const struct branch *b = right;

	return COMPARE(b->node.width, a->node.width) ?: strcmp(a->name, b->name);
}

static void queue_children(struct grower *grower, const struct branch *parent)
{
	struct branch *children = grower->children.items;
	double left = parent->node.left;
	size_t kept = 0;

	VEC_SORT(&grower->children, compare_branches);
	for (; kept < grower->children.count && children[kept].node.width >= grower->min_width;
	     kept++) {
		children[kept].node.left = left;
		left += children[kept].node.width;
	}
	for (size_t i = kept; i--;) {
		children[i].node.has_sibling = kept > 1;
		children[i].node.is_last = i + 1 == kept;
		VEC_PUSH(&grower->waiting, children[i]);
	}
}

void call_tree_make(struct call_tree *tree, const struct view *view, bool inverted,
		    double min_width)
{
	AUTO_FREE uint32_t *order = mem_alloc(view->stacks.count, sizeof(*order));
	AUTO_FREE uint32_t *copy = mem_alloc(view->stacks.count, sizeof(*copy));
	AUTO_FREE uint32_t *groups = mem_alloc(pool_count(&view->texts), sizeof(*groups));
	struct grower grower = {
		.view = view,
		.inverted = inverted,
		// Widths are sums of rounded terms, and one exactly at the limit is to stay.
		.min_width = min_width * (1 - 1e-9),
		.scales = { scale_of(view, SIDE_AFTER), scale_of(view, SIDE_BEFORE) },
		.order = order,
		.copy = copy,
		.groups = groups,
	};
	struct branch root = { .node.width = 1, .end = view->stacks.count };

	for (uint32_t i = 0; i < view->stacks.count; i++) {
		order[i] = i;
		root.node.total[view->stacks.items[i].side] += view->stacks.items[i].value;
	}
	VEC_PUSH(&grower.waiting, root);
	while (grower.waiting.count) {
		struct branch branch = grower.waiting.items[--grower.waiting.count];

		sum_children(&grower, &branch);
		deal_stacks(&grower, &branch);
		queue_children(&grower, &branch);
		VEC_PUSH(tree, branch.node);
	}
	VEC_FREE(&grower.children);
	VEC_FREE(&grower.waiting);
}
