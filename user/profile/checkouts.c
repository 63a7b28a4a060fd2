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

static void apply_moves(const struct matcher *matcher, struct profile *profile)
{
	uint32_t count = pool_count(&profile->functions);
	AUTO_FREE uint32_t *functions = mem_alloc(count, sizeof(*functions));
	AUTO_FREE uint32_t *paths = mem_alloc(pool_count(&profile->strings), sizeof(*paths));
	AUTO_VEC VEC(struct profile_line) copy = { 0 };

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
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		size_t depth;
		const struct profile_line *lines = profile_lines(profile, location, &depth);

		copy.count = 0;
		for (size_t i = 0; i < depth; i++)
			VEC_PUSH(&copy, { functions[lines[i].function], lines[i].line });
		profile_set_lines(profile, location, copy.items, depth);
	}
}

void checkouts_match(struct profile *profile, const struct profile *model)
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
