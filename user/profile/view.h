// Profiles as people read them: stacks of named frames with one value each, and no addresses.
// Tables, trees and flame graphs are all made from a view. It does not refer to its profiles, and
// every text in it is printable. Text 0 is "".
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define FRAME_NO_STACK "[no stack]"

// A view that compares has two sides. Any other has only the first.
enum side {
	SIDE_AFTER,
	SIDE_BEFORE,
	SIDE_COUNT,
};

// The flame graph's script has the same numbers.
enum view_kind {
	VIEW_USER,
	VIEW_INLINED,
	VIEW_KERNEL,
	VIEW_GAP, // stands for frames that are missing
	VIEW_PROCESS,
};

struct view_frame {
	uint32_t name;
	uint32_t file;
	uint32_t module;
	uint32_t offset; // "libz.so+0x120", for code that has no name of its own
	uint32_t line;
	uint32_t start_line;
	uint32_t kind;
};

struct view_label {
	uint32_t key;
	uint32_t value;
};

struct view_stack {
	uint32_t path;	  // in `paths`
	uint32_t depth;	  // at least 1; it may leave out the leaf end of the path
	uint32_t process; // a frame, if it has one
	uint32_t labels;
	int64_t value;	 // not 0
	uint32_t sample; // in its profile
	uint8_t side;
	bool has_process;
};

struct view_side {
	int64_t kept;  // the sum of its stacks' magnitudes
	int64_t whole; // what shares are of: `kept`, and whatever a filter hid
	double ticks;  // timer samples in `kept`; 0 if the values were not sampled
	int64_t time_ns;
	int64_t duration_ns;
	uint32_t process; // the name of one
};

// All zeros is an empty one. Set `compares` and `is_absolute` before adding to it.
struct view {
	bool compares;
	bool is_absolute;	// sides are compared by their values, not by their shares
	bool has_uneven_ranges; // the sides are ranges of time, of different lengths
	bool has_many_processes;
	uint32_t type;
	uint32_t unit;
	struct view_side sides[SIDE_COUNT];
	struct pool texts;
	struct pool frames;	// struct view_frame
	struct pool label_sets; // struct view_label[]
	struct stack_set paths; // of frames
	VEC(struct view_stack) stacks;
	VEC(struct view_stack) hidden; // what a filter has left out, without frames
	// In a comparison, pairs of a process's name and the name that it has with its counterpart.
	VEC(struct view_label) renamed;
};

// May be repeated for a side, with profiles of one sample type.
int view_add(struct view *view, enum side side, const struct profile *profile, size_t value_index,
	     struct error *err);
// Adds what filter_by_frames() has dropped.
void view_add_hidden(struct view *view, enum side side, const struct profile *profile,
		     size_t value_index);
void view_free(struct view *view);

// The value of a label, or 0.
uint32_t view_label(const struct view *view, uint32_t labels, const char *key);

static inline const char *view_text(const struct view *view, uint32_t text)
{
	return pool_get(&view->texts, text);
}

static inline const struct view_frame *view_frame(const struct view *view, uint32_t frame)
{
	return pool_get(&view->frames, frame);
}

// From the root to the leaf. The caller frees them.
static inline uint32_t *view_frames(const struct view *view, const struct view_stack *stack)
{
	return stack_set_frames(&view->paths, stack->path);
}

static inline const struct view_frame *view_leaf(const struct view *view,
						 const struct view_stack *stack)
{
	return view_frame(view, stack_set_frame(&view->paths, stack->path, stack->depth - 1));
}

// A tree shows a stack under its process, if there is more than one.
static inline bool view_shows_process(const struct view *view, const struct view_stack *stack)
{
	return view->has_many_processes && stack->has_process;
}

static inline uint32_t view_tree_depth(const struct view *view, const struct view_stack *stack)
{
	return stack->depth + view_shows_process(view, stack);
}

static inline uint32_t view_tree_frame(const struct view *view, const struct view_stack *stack,
				       uint32_t level)
{
	bool with_process = view_shows_process(view, stack);

	return with_process && !level
		       ? stack->process
		       : stack_set_frame(&view->paths, stack->path, level - with_process);
}

// In percent.
static inline double view_share(const struct view *view, enum side side, int64_t value)
{
	int64_t whole = view->sides[side].whole;

	return whole ? 100.0 * (double)value / (double)whole : 0;
}
