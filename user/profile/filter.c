#include "profile/filter.h"

#include "profile/excerpt.h"
#include "profile/labels.h"

enum {
	MATCH_KNOWN = 1,
	MATCH_FOCUS = 2,
	MATCH_IGNORE = 4,
};

// Other dialects have these classes. Here each would silently be its letter.
static const char *foreign_escape(const char *expression)
{
	for (const char *at = strchr(expression, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
		if (strchr("dDAzpPQ", at[1]))
			return at;
	}
	return NULL;
}

int patterns_add(struct patterns *patterns, const char *expression, struct error *err)
{
	AUTO_FREE regex_t *compiled = NEW(regex_t);
	const char *escape = foreign_escape(expression);
	char cause[128];

	if (escape) {
		error_say(err, -EINVAL, "'%s' has %.2s, which POSIX expressions lack", expression,
			  escape);
		return error_remedy(err, -EINVAL, "Write a class out, as in [0-9].");
	}
	int status = regcomp(compiled, expression, REG_EXTENDED | REG_NOSUB);

	if (status) {
		regerror(status, compiled, cause, sizeof(cause));
		error_say(err, -EINVAL, "'%s' is no regular expression: %s", expression, cause);
		return error_remedy(err, -EINVAL,
				    "Put \\ before ( [ { * + ? to mean the character.");
	}
	VEC_PUSH(patterns, TAKE(compiled));
	return 0;
}

bool patterns_match(const struct patterns *patterns, const char *text)
{
	VEC_FOREACH(pattern, patterns) {
		if (!regexec(*pattern, text, 0, NULL, 0))
			return true;
	}
	return false;
}

void patterns_free(struct patterns *patterns)
{
	VEC_FOREACH(pattern, patterns) {
		regfree(*pattern);
		free(*pattern);
	}
	VEC_FREE(patterns);
}

int filter_add_label(struct filter *filter, const char *assignment, struct error *err)
{
	size_t length = strcspn(assignment, "=");

	if (!length || !assignment[length])
		return error_say(err, -EINVAL, "'%s' is not KEY=VALUE, such as comm=nginx",
				 assignment);
	char *key = mem_strdup(assignment);

	key[length] = '\0';
	VEC_PUSH(&filter->labels, { key, key + length + 1 });
	return 0;
}

void filter_free(struct filter *filter)
{
	patterns_free(&filter->focus);
	patterns_free(&filter->ignore);
	VEC_FOREACH(test, &filter->labels)
		free(test->key);
	VEC_FREE(&filter->labels);
}

static bool has_label(const struct profile *profile, uint32_t set, const char *key,
		      const char *value)
{
	struct label_digits digits;
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);
	bool has_key = false;

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) != 0)
			continue;
		if (!strcmp(label_value(profile, &labels[i], &digits), value))
			return true;
		has_key = true;
	}
	return !has_key && !*value;
}

void filter_by_labels(const struct filter *filter, struct profile *profile)
{
	VEC_FOREACH(test, &filter->labels) {
		const char *key = label_key_meant(profile, test->key);
		AUTO_FREE bool *passes = mem_alloc(pool_count(&profile->label_sets), sizeof(bool));
		AUTO_FREE bool *keep = mem_alloc(profile_sample_count(profile), sizeof(bool));

		VEC_FOREACH(other, &filter->labels) {
			if (strcmp(label_key_meant(profile, other->key), key) != 0)
				continue;
			for (uint32_t set = 0; set < pool_count(&profile->label_sets); set++)
				passes[set] |= has_label(profile, set, key, other->value);
		}
		for (uint32_t i = 0; i < profile_sample_count(profile); i++)
			keep[i] = passes[profile_sample(profile, i)->labels];
		profile_keep_samples(profile, keep);
	}
}

struct matcher {
	const struct filter *filter;
	const struct profile *profile;
	uint8_t *by_string;
};

static uint8_t match_string(const struct matcher *matcher, uint32_t string)
{
	const char *text = profile_string(matcher->profile, string);
	uint8_t *match = &matcher->by_string[string];

	if (string && !*match)
		*match = MATCH_KNOWN |
			 (patterns_match(&matcher->filter->focus, text) ? MATCH_FOCUS : 0) |
			 (patterns_match(&matcher->filter->ignore, text) ? MATCH_IGNORE : 0);
	return *match;
}

static uint8_t match_location(const struct matcher *matcher, uint32_t location)
{
	const struct profile *profile = matcher->profile;
	uint32_t mapping = profile->locations.items[location].mapping;
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location, &count);
	uint8_t match = 0;

	if (mapping != NO_MAPPING)
		match = match_string(matcher, profile->mappings.items[mapping].path);
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function =
			profile_function(profile, lines[i].function);

		match |= match_string(matcher, function->name ?: function->system_name);
		match |= match_string(matcher, function->filename);
	}
	return match;
}

struct profile *filter_by_frames(const struct filter *filter, struct profile *profile)
{
	if (!filter->focus.count && !filter->ignore.count)
		return NULL;
	AUTO_FREE uint8_t *by_string = mem_alloc(pool_count(&profile->strings), 1);
	AUTO_FREE uint8_t *by_location = mem_alloc(profile->locations.count, 1);
	AUTO_FREE bool *keep = mem_alloc(profile_sample_count(profile), sizeof(bool));
	AUTO_FREE uint32_t *dropped =
		mem_alloc(profile_sample_count(profile) + 1, sizeof(*dropped));
	size_t dropped_count = 0;
	struct matcher matcher = { filter, profile, by_string };

	for (uint32_t i = 0; i < profile->locations.count; i++)
		by_location[i] = match_location(&matcher, i);
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		size_t depth;
		const uint32_t *stack =
			profile_stack(profile, profile_sample(profile, i)->stack, &depth);
		uint8_t match = filter->focus.count ? 0 : MATCH_FOCUS;

		while (depth--)
			match |= by_location[stack[depth]];
		keep[i] = (match & (MATCH_FOCUS | MATCH_IGNORE)) == MATCH_FOCUS;
		if (!keep[i])
			dropped[dropped_count++] = i;
	}
	struct profile *hidden = excerpt_make(profile, dropped, dropped_count,
					      &(struct excerpt_style){ .has_no_stack = true });

	profile_keep_samples(profile, keep);
	return hidden;
}
