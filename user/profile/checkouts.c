#include "profile/checkouts.h"

#include "base/numbers.h"
#include "base/text.h"

// Static functions of one name, in files of one name. More than this say nothing.
#define MAX_NAMESAKES 16
#define MAX_MOVES 1024

struct place {
	const char *function;
	const char *path;
};

// A folder of the profile, and that of the model. Each is "" or ends with a slash.
struct move {
	char *from;
	char *to;
};

struct matcher {
	struct pool own_paths;
	struct pool model_paths;
	VEC(struct place) places; // of the model, in files that the profile lacks; sorted
	VEC(struct move) moves;	  // the shortest first
};

static void matcher_free(struct matcher *matcher)
{
	pool_free(&matcher->own_paths);
	pool_free(&matcher->model_paths);
	VEC_FREE(&matcher->places);
	VEC_FOREACH(move, &matcher->moves) {
		free(move->from);
		free(move->to);
	}
	VEC_FREE(&matcher->moves);
}

static struct place place_of(const struct profile *profile, uint32_t index)
{
	const struct profile_function *function = profile_function(profile, index);

	return (struct place){ profile_string(profile, function->name ?: function->system_name),
			       profile_string(profile, function->filename) };
}

// Of the functions that locations use: those that an earlier match replaced are still in the pool.
static bool *used_functions(const struct profile *profile)
{
	bool *is_used = mem_alloc(pool_count(&profile->functions), sizeof(bool));

	for (uint32_t location = 0; location < profile->locations.count; location++) {
		size_t count;
		const struct profile_line *lines = profile_lines(profile, location, &count);

		while (count--)
			is_used[lines[count].function] = true;
	}
	return is_used;
}

static void list_paths(const struct profile *profile, const bool *is_used, struct pool *paths)
{
	pool_add_string(paths, "");
	for (uint32_t i = 0; i < pool_count(&profile->functions); i++) {
		if (is_used[i])
			pool_add_string(paths, place_of(profile, i).path);
	}
}

static bool has_path(const struct pool *paths, const char *path)
{
	return pool_find(paths, path, strlen(path), &(uint32_t){ 0 });
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left;
	const struct place *b = right;

	return strcmp(a->function, b->function)
		       ?: strcmp(text_basename(a->path), text_basename(b->path));
}

static int compare_moves(const void *left, const void *right)
{
	const struct move *a = left;
	const struct move *b = right;

	return COMPARE(strlen(a->from), strlen(b->from)) ?: strcmp(a->from, b->from) ?: strcmp(a->to, b->to);
}

// The length of the whole components that end both paths.
static size_t common_ending(const char *a, const char *b)
{
	size_t a_left = strlen(a);
	size_t b_left = strlen(b);
	size_t whole = 0;

	for (size_t length = 1; a_left && b_left && a[--a_left] == b[--b_left]; length++) {
		if ((!a_left || a[a_left - 1] == '/') && (!b_left || b[b_left - 1] == '/'))
			whole = length;
	}
	return whole;
}

static void learn_move(struct matcher *matcher, struct place own)
{
	const struct place *places = matcher->places.items;
	const char *best = NULL;
	size_t longest = 0;
	size_t first = 0;

	for (size_t end = matcher->places.count; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (compare_places(&places[middle], &own) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	for (size_t i = first; i < MIN(first + MAX_NAMESAKES, matcher->places.count) &&
			       !compare_places(&places[i], &own);
	     i++) {
		if (common_ending(own.path, places[i].path) > longest) {
			best = places[i].path;
			longest = common_ending(own.path, best);
		}
	}
	if (!best || matcher->moves.count == MAX_MOVES)
		return;
	AUTO_FREE char *from = mem_printf("%.*s", (int)(strlen(own.path) - longest), own.path);
	AUTO_FREE char *to = mem_printf("%.*s", (int)(strlen(best) - longest), best);

	VEC_FOREACH(move, &matcher->moves) {
		if (!compare_moves(move, &(struct move){ from, to }))
			return;
	}
	VEC_PUSH(&matcher->moves, { TAKE(from), TAKE(to) });
}

// By the first move that leads to a file of the model, or else the first that applies. May be NULL.
static char *moved_path(const struct matcher *matcher, const char *path)
{
	AUTO_FREE char *first = NULL;

	VEC_FOREACH(move, &matcher->moves) {
		if (!text_starts_with(path, move->from) || (!*move->from && *path == '/'))
			continue;
		AUTO_FREE char *moved = mem_printf("%s%s", move->to, path + strlen(move->from));

		if (has_path(&matcher->own_paths, moved))
			continue;
		if (has_path(&matcher->model_paths, moved))
			return TAKE(moved);
		// All absolute paths are under the root, those of the system too.
		if (!first && strcmp(move->from, "/") != 0)
			first = TAKE(moved);
	}
	return TAKE(first);
}

// `functions` has the new index of each. A line keeps its distance from its function's start.
static void replace_functions(struct profile *profile, const uint32_t *functions)
{
	AUTO_VEC VEC(struct profile_line) copy = { 0 };

	for (uint32_t location = 0; location < profile->locations.count; location++) {
		size_t depth;
		const struct profile_line *lines = profile_lines(profile, location, &depth);
		bool differs = false;

		copy.count = 0;
		for (const struct profile_line *old = lines; old < lines + depth; old++) {
			uint32_t function = functions[old->function];
			uint32_t start = profile_function(profile, old->function)->start_line;
			uint32_t shift = profile_function(profile, function)->start_line - start;

			VEC_PUSH(&copy, { function, old->line + (old->line >= start ? shift : 0) });
			differs |= function != old->function;
		}
		if (differs)
			profile_set_lines(profile, location, copy.items, depth);
	}
}

static void apply_moves(const struct matcher *matcher, struct profile *profile)
{
	uint32_t count = pool_count(&profile->functions);
	AUTO_FREE uint32_t *functions = mem_alloc(count, sizeof(*functions));
	AUTO_FREE uint32_t *paths = mem_alloc(pool_count(&profile->strings), sizeof(*paths));

	for (uint32_t i = 0; i < count; i++) {
		struct profile_function function = *profile_function(profile, i);
		const char *path = profile_string(profile, function.filename);

		if (!paths[function.filename] && !has_path(&matcher->model_paths, path)) {
			AUTO_FREE char *moved = moved_path(matcher, path);

			paths[function.filename] = profile_add_string(profile, moved ?: path);
		}
		function.filename = paths[function.filename] ?: function.filename;
		functions[i] = profile_add_function(profile, &function);
	}
	replace_functions(profile, functions);
}

static void match_folders(struct profile *profile, const struct profile *model)
{
	AUTO(matcher_free) struct matcher matcher = { 0 };
	AUTO_FREE bool *is_own = used_functions(profile);
	AUTO_FREE bool *is_models = used_functions(model);

	list_paths(profile, is_own, &matcher.own_paths);
	list_paths(model, is_models, &matcher.model_paths);
	for (uint32_t i = 0; i < pool_count(&model->functions); i++) {
		if (is_models[i] && !has_path(&matcher.own_paths, place_of(model, i).path))
			VEC_PUSH(&matcher.places, place_of(model, i));
	}
	VEC_SORT(&matcher.places, compare_places);
	for (uint32_t i = 0; i < pool_count(&profile->functions); i++) {
		if (is_own[i] && !has_path(&matcher.model_paths, place_of(profile, i).path))
			learn_move(&matcher, place_of(profile, i));
	}
	VEC_SORT(&matcher.moves, compare_moves);
	if (matcher.moves.count)
		apply_moves(&matcher, profile);
}

// The first line of each function, by its name and file. It is 0 where namesakes disagree.
struct starts {
	struct pool places;
	VEC(uint32_t) lines;
};

static void starts_free(struct starts *starts)
{
	pool_free(&starts->places);
	VEC_FREE(&starts->lines);
}

// The first function that asks for a place gives it its line.
static uint32_t *start_of(struct starts *starts, struct place place, uint32_t line)
{
	AUTO_FREE char *key = mem_printf("%s\n%s", place.function, place.path);
	uint32_t index = pool_add_string(&starts->places, key);

	if (index == starts->lines.count)
		VEC_PUSH(&starts->lines, line);
	return &starts->lines.items[index];
}

static void list_starts(const struct profile *profile, struct starts *starts)
{
	AUTO_FREE bool *is_used = used_functions(profile);

	for (uint32_t i = 0; i < pool_count(&profile->functions); i++) {
		uint32_t line = profile_function(profile, i)->start_line;
		uint32_t *start = is_used[i] ? start_of(starts, place_of(profile, i), line) : &line;

		*start = *start == line ? line : 0;
	}
}

static void match_lines(struct profile *profile, const struct profile *model)
{
	AUTO(starts_free) struct starts own = { 0 };
	AUTO(starts_free) struct starts models = { 0 };
	uint32_t count = pool_count(&profile->functions);
	AUTO_FREE uint32_t *functions = mem_alloc(count, sizeof(*functions));

	list_starts(profile, &own);
	list_starts(model, &models);
	for (uint32_t i = 0; i < count; i++) {
		struct profile_function function = *profile_function(profile, i);
		struct place place = place_of(profile, i);

		if (*start_of(&own, place, 0))
			function.start_line = *start_of(&models, place, 0) ?: function.start_line;
		functions[i] = profile_add_function(profile, &function);
	}
	replace_functions(profile, functions);
}

void checkouts_match(struct profile *profile, const struct profile *model)
{
	match_folders(profile, model);
	match_lines(profile, model);
}
