#include "profile/reshape.h"

#include "base/numbers.h"

// The most functions in a cycle of calls that is folded.
#define MAX_CYCLE 32

// A call, which may be inlined.
struct frame {
	uint32_t location;
	uint32_t line;	// its index in the location, which may have none
	uint32_t level; // of the location in its stack
	uint32_t match;
};

struct reshaper {
	const struct filter *filter;
	struct profile *profile;
	struct frame_matcher matcher;
	uint32_t *stacks;	  // by the old index, the new one plus 1
	VEC(struct frame) frames; // of one stack, from its leaf
	// Locations that have lost some lines: the old one and the lines left, and the new one.
	struct pool parts;
	VEC(uint32_t) part_locations;
};

static void reshaper_free(struct reshaper *reshaper)
{
	frame_matcher_free(&reshaper->matcher);
	free(reshaper->stacks);
	VEC_FREE(&reshaper->frames);
	pool_free(&reshaper->parts);
	VEC_FREE(&reshaper->part_locations);
}

static void list_frames(struct reshaper *reshaper, uint32_t stack)
{
	size_t depth;
	AUTO_FREE uint32_t *locations = profile_stack(reshaper->profile, stack, &depth);

	reshaper->frames.count = 0;
	for (uint32_t level = 0; level < depth; level++) {
		size_t count;

		profile_lines(reshaper->profile, locations[level], &count);
		for (uint32_t line = 0; line < MAX(count, 1); line++)
			VEC_PUSH(&reshaper->frames,
				 { locations[level], line, level,
				   frame_matcher_match(&reshaper->matcher, locations[level],
						       line) });
	}
}

// As in pprof, a stack starts at the match nearest its root, and ends at that nearest its leaf.
static void drop_frames(struct reshaper *reshaper)
{
	const struct filter *filter = reshaper->filter;
	struct frame *frames = reshaper->frames.items;
	size_t end = reshaper->frames.count;
	size_t first = 0;

	while (filter->patterns[SHOW_FROM].count && end &&
	       !(frames[end - 1].match & 1U << SHOW_FROM))
		end--;
	while (first < end && !(frames[first].match & 1U << PRUNE_FROM))
		first++;
	reshaper->frames.count = 0;
	for (size_t i = first < end ? first : 0; i < end; i++) {
		if (!(frames[i].match & 1U << HIDE) &&
		    (!filter->patterns[SHOW].count || frames[i].match & 1U << SHOW))
			frames[reshaper->frames.count++] = frames[i];
	}
}

static bool is_same_function(const struct profile *profile, struct frame a, struct frame b)
{
	size_t a_count;
	size_t b_count;
	const struct profile_line *a_lines = profile_lines(profile, a.location, &a_count);
	const struct profile_line *b_lines = profile_lines(profile, b.location, &b_count);

	if (!a_count || !b_count)
		return a.location == b.location;
	const struct profile_function *left = profile_function(profile, a_lines[a.line].function);
	const struct profile_function *right = profile_function(profile, b_lines[b.line].function);

	return (left->name ?: left->system_name) == (right->name ?: right->system_name) &&
	       left->filename == right->filename;
}

// The length of a run of functions that the frames end with twice, or 0.
static size_t repeated_ending(const struct profile *profile, const struct frame *frames,
			      size_t count)
{
	for (size_t length = 1; length <= MIN(count / 2, MAX_CYCLE); length++) {
		size_t same = 0;

		while (same < length && is_same_function(profile, frames[count - 1 - same],
							 frames[count - 1 - same - length]))
			same++;
		if (same == length)
			return length;
	}
	return 0;
}

// Only whole repetitions go, so no function loses a sample or gains a caller. The innermost stays.
static void fold_recursion(struct reshaper *reshaper)
{
	struct frame *frames = reshaper->frames.items;
	size_t kept = 0;

	for (size_t i = 0; i < reshaper->frames.count; i++) {
		frames[kept++] = frames[i];
		kept -= repeated_ending(reshaper->profile, frames, kept);
	}
	reshaper->frames.count = kept;
}

// `frames` are what is left of one location.
static uint32_t location_of(struct reshaper *reshaper, const struct frame *frames, size_t count)
{
	struct profile *profile = reshaper->profile;
	struct profile_location old = profile->locations.items[frames->location];
	AUTO_VEC VEC(struct profile_line) key = { 0 };
	size_t all;
	const struct profile_line *lines = profile_lines(profile, frames->location, &all);

	if (count >= all)
		return frames->location;
	VEC_PUSH(&key, { .line = frames->location });
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&key, lines[frames[i].line]);
	uint32_t part = pool_add(&reshaper->parts, key.items, key.count * sizeof(*key.items));

	if (part == reshaper->part_locations.count) {
		VEC_PUSH(&reshaper->part_locations,
			 profile_add_location(profile, old.mapping, old.address));
		profile_set_lines(profile, *VEC_LAST(&reshaper->part_locations), key.items + 1,
				  count);
	}
	return reshaper->part_locations.items[part];
}

static uint32_t reshape_stack(struct reshaper *reshaper, uint32_t stack)
{
	AUTO_VEC VEC(uint32_t) locations = { 0 };

	list_frames(reshaper, stack);
	drop_frames(reshaper);
	if (reshaper->filter->folds_recursion)
		fold_recursion(reshaper);

	const struct frame *frames = reshaper->frames.items;

	for (size_t first = 0, end = 0; first < reshaper->frames.count; first = end) {
		while (end < reshaper->frames.count && frames[end].level == frames[first].level)
			end++;
		VEC_PUSH(&locations, location_of(reshaper, frames + first, end - first));
	}
	return profile_add_stack(reshaper->profile, locations.items, locations.count);
}

static bool change_sample(void *context, uint32_t index __attribute__((unused)),
			  struct profile_sample *sample)
{
	struct reshaper *reshaper = context;
	uint32_t *known = &reshaper->stacks[sample->stack];

	*known = *known ?: reshape_stack(reshaper, sample->stack) + 1;
	sample->stack = *known - 1;
	return true;
}

void reshape_stacks(const struct filter *filter, struct profile *profile)
{
	bool is_needed = filter->folds_recursion;

	for (enum pattern_use use = SHOW_FROM; use < PATTERN_USES; use++)
		is_needed |= filter->patterns[use].count > 0;
	if (!is_needed)
		return;
	AUTO(reshaper_free)
	struct reshaper reshaper = { filter,
				     profile,
				     { .filter = filter, .profile = profile },
				     .stacks = mem_alloc(stack_set_id_limit(&profile->stacks),
							 sizeof(uint32_t)) };

	profile_change_samples(profile, change_sample, &reshaper);
}
