#include "format/html_numbers.h"

#include "base/numbers.h"
#include "profile/namesakes.h"

// The 64 characters from here on mean nothing to HTML.
#define FIRST_DIGIT '?'
#define MORE_DIGITS 32

// A stack is a chain from its leaf, so its first frames take the longest to reach.
#define CACHED_FRAMES 7

struct path {
	const struct view *view;
	uint32_t depth;
	const struct view_stack *stack;
	uint32_t outermost[CACHED_FRAMES];
};

// Five bits to a character, the lowest first. Denser codes make the page slower to open.
static void put_number(struct buffer *out, uint64_t number)
{
	for (; number >= MORE_DIGITS; number /= MORE_DIGITS)
		VEC_PUSH(out, (uint8_t)(FIRST_DIGIT + MORE_DIGITS + number % MORE_DIGITS));
	VEC_PUSH(out, (uint8_t)(FIRST_DIGIT + number));
}

static uint32_t frame_at(const struct path *path, uint32_t level)
{
	return level < CACHED_FRAMES ? path->outermost[level]
				     : view_tree_frame(path->view, path->stack, level);
}

static uint32_t shared_depth(const struct path *a, const struct path *b)
{
	for (uint32_t level = 0; level < CACHED_FRAMES; level++) {
		if (level == a->depth || level == b->depth ||
		    a->outermost[level] != b->outermost[level])
			return level;
	}
	return view_shows_process(a->view, a->stack) +
	       (uint32_t)stack_set_shared_depth(&a->view->paths, a->stack->path, b->stack->path);
}

static int compare_paths(const void *left, const void *right)
{
	const struct path *a = left;
	const struct path *b = right;
	uint32_t shared = shared_depth(a, b);

	if (shared < MIN(a->depth, b->depth))
		return COMPARE(frame_at(a, shared), frame_at(b, shared));
	return COMPARE(a->depth, b->depth) ?: COMPARE(a->stack->side, b->stack->side) ?: COMPARE(a->stack->sample, b->stack->sample);
}

static void put_tables(struct view *view, struct buffer *out)
{
	AUTO_FREE uint32_t *names = view_distinct_names(view);

	put_number(out, pool_count(&view->frames));
	for (uint32_t i = 0; i < pool_count(&view->frames); i++) {
		const struct view_frame *frame = view_frame(view, i);
		uint32_t fields[] = { names[i],	     frame->file, frame->module,
				      frame->offset, frame->line, frame->kind };

		for (size_t j = 0; j < ARRAY_LEN(fields); j++)
			put_number(out, fields[j]);
	}
	put_number(out, pool_count(&view->label_sets));
	for (uint32_t i = 0; i < pool_count(&view->label_sets); i++) {
		const struct view_label *labels = pool_get(&view->label_sets, i);
		size_t count = pool_size(&view->label_sets, i) / sizeof(*labels);

		put_number(out, count);
		for (size_t j = 0; j < count; j++) {
			put_number(out, labels[j].key);
			put_number(out, labels[j].value);
		}
	}
}

// For each sample of a profile, the number of its stack in the page plus 1, or 0.
struct stack_numbers {
	uint32_t *shown;
	uint32_t *hidden;
};

// Sorted, so that each stack need only say how it differs from the one before.
static void put_stacks(const struct view *view, struct stack_numbers numbers, struct buffer *out)
{
	AUTO_VEC VEC(struct path) paths = { 0 };
	size_t frame_count = 0;

	VEC_FOREACH(stack, &view->hidden)
		VEC_PUSH(&paths, { .stack = stack });
	VEC_FOREACH(stack, &view->stacks) {
		struct path path = { view, view_tree_depth(view, stack), .stack = stack };

		for (uint32_t level = 0; level < MIN(path.depth, CACHED_FRAMES); level++)
			path.outermost[level] = view_tree_frame(view, stack, level);
		VEC_PUSH(&paths, path);
		frame_count += path.depth;
	}
	VEC_SORT(&paths, compare_paths);
	put_number(out, paths.count);
	put_number(out, frame_count);
	VEC_FOREACH(path, &paths) {
		uint32_t shared = path == paths.items ? 0 : shared_depth(path, path - 1);
		AUTO_FREE uint32_t *frames = view_frames(view, path->stack);
		uint32_t above = path->depth - path->stack->depth;

		put_number(out, shared);
		put_number(out, path->depth - shared);
		for (uint32_t i = shared; i < path->depth; i++)
			put_number(out, i < above ? path->stack->process : frames[i - above]);
		put_number(out, path->stack->labels);
		put_number(out, path->stack->side + 2U * (path->stack->value < 0));
		put_number(out, (uint64_t)llabs(path->stack->value));
		if (path->stack->side == SIDE_AFTER)
			(path->depth ? numbers.shown : numbers.hidden)[path->stack->sample] =
				(uint32_t)(path - paths.items) + 1;
	}
}

struct span_writer {
	struct buffer bytes;
	size_t count;
	int64_t last_ms;
};

// Only the weights of one stack's spans are compared, so each stack has its own unit.
static void put_spans(struct span_writer *writer, const struct profile *profile,
		      const uint32_t *numbers)
{
	AUTO_FREE uint64_t *units = mem_alloc(profile_sample_count(profile), sizeof(*units));

	VEC_FOREACH(span, &profile->timeline.spans)
		units[span->sample] = common_divisor(span->weight, units[span->sample]);
	VEC_FOREACH(span, &profile->timeline.spans) {
		int64_t gap_ms = span->start_ms - writer->last_ms;
		uint64_t weight = span->weight / units[span->sample];

		if (!numbers[span->sample])
			continue;
		put_number(&writer->bytes, 8 * (uint64_t)llabs(gap_ms) + 4UL * (gap_ms < 0) +
						   2UL * (weight != 1) + (span->length_ms != 1));
		put_number(&writer->bytes, numbers[span->sample] - 1);
		if (span->length_ms != 1)
			put_number(&writer->bytes, span->length_ms);
		if (weight != 1)
			put_number(&writer->bytes, weight);
		writer->last_ms = span->start_ms;
		writer->count++;
	}
}

bool html_has_times(const struct presentation *shown)
{
	return !shown->sides[SIDE_BEFORE].profile &&
	       timeline_exists(&shown->sides[SIDE_AFTER].profile->timeline);
}

void html_put_numbers(const struct presentation *shown, struct view *view, struct buffer *out)
{
	const struct presented *after = &shown->sides[SIDE_AFTER];
	AUTO_FREE uint32_t *visible =
		mem_alloc(profile_sample_count(after->profile), sizeof(*visible));
	AUTO_FREE uint32_t *hidden =
		mem_alloc(after->hidden ? profile_sample_count(after->hidden) : 0, sizeof(*hidden));
	struct span_writer spans = { 0 };

	put_tables(view, out);
	put_stacks(view, (struct stack_numbers){ visible, hidden }, out);
	if (html_has_times(shown))
		put_spans(&spans, after->profile, visible);
	if (html_has_times(shown) && after->hidden)
		put_spans(&spans, after->hidden, hidden);
	put_number(out, spans.count);
	buffer_put(out, spans.bytes.items, spans.bytes.count);
	VEC_FREE(&spans.bytes);
}
