#include "profile/filter.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profile/excerpt.h"
#include "profile/labels.h"

#define MATCH_KNOWN (1U << PATTERN_USES)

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
	for (enum pattern_use use = 0; use < PATTERN_USES; use++)
		patterns_free(&filter->patterns[use]);
	VEC_FOREACH(test, &filter->labels)
		free(test->key);
	VEC_FREE(&filter->labels);
}

// As a shell completes it, or as /proc/PID/cgroup has it.
static bool is_within_cgroup(const char *path, const char *wanted)
{
	size_t length = strlen(wanted);

	while (length && wanted[length - 1] == '/')
		length--;
	AUTO_FREE char *folder =
		mem_printf("%s%.*s", *wanted == '/' ? "" : "/", (int)length, wanted);

	return *wanted && text_path_within(path, folder);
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
		const char *text = label_value(profile, &labels[i], &digits);

		if (!strcmp(text, value) ||
		    (!strcmp(key, "cgroup") && is_within_cgroup(text, value)))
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

static uint32_t match_string(struct frame_matcher *matcher, uint32_t string)
{
	if (!matcher->by_string)
		matcher->by_string = mem_alloc(pool_count(&matcher->profile->strings), 1);
	uint8_t *match = &matcher->by_string[string];

	for (enum pattern_use use = 0; string && !(*match & MATCH_KNOWN) && use < PATTERN_USES;
	     use++)
		*match |= patterns_match(&matcher->filter->patterns[use],
					 profile_string(matcher->profile, string))
			  << use;
	*match |= MATCH_KNOWN;
	return *match;
}

uint32_t frame_matcher_match(struct frame_matcher *matcher, uint32_t location, size_t line)
{
	const struct profile *profile = matcher->profile;
	uint32_t mapping = profile->locations.items[location].mapping;
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location, &count);
	uint32_t match = 0;

	if (mapping != NO_MAPPING)
		match = match_string(matcher, profile->mappings.items[mapping].path);
	if (line < count) {
		const struct profile_function *function =
			profile_function(profile, lines[line].function);

		match |= match_string(matcher, function->name ?: function->system_name);
		match |= match_string(matcher, function->filename);
	}
	return match;
}

void frame_matcher_free(struct frame_matcher *matcher)
{
	free(TAKE(matcher->by_string));
}

struct profile *filter_by_frames(const struct filter *filter, struct profile *profile)
{
	uint32_t needed = (filter->patterns[FOCUS].count ? 1U << FOCUS : 0) |
			  (filter->patterns[SHOW_FROM].count ? 1U << SHOW_FROM : 0);

	if (!needed && !filter->patterns[IGNORE].count)
		return NULL;
	AUTO_FREE uint8_t *by_location = mem_alloc(profile->locations.count, 1);
	AUTO_FREE bool *keep = mem_alloc(profile_sample_count(profile), sizeof(bool));
	AUTO_FREE uint32_t *dropped =
		mem_alloc(profile_sample_count(profile) + 1, sizeof(*dropped));
	size_t dropped_count = 0;
	AUTO(frame_matcher_free)
	struct frame_matcher matcher = { .filter = filter, .profile = profile };

	for (uint32_t i = 0; i < profile->locations.count; i++) {
		size_t count;

		profile_lines(profile, i, &count);
		for (size_t line = 0; line < MAX(count, 1); line++)
			by_location[i] |= frame_matcher_match(&matcher, i, line);
	}
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		size_t depth;
		AUTO_FREE uint32_t *stack =
			profile_stack(profile, profile_sample(profile, i)->stack, &depth);
		uint32_t match = 0;

		while (depth--)
			match |= by_location[stack[depth]];
		keep[i] = (match & (needed | 1U << IGNORE)) == needed;
		if (!keep[i])
			dropped[dropped_count++] = i;
	}
	struct profile *hidden = excerpt_make(profile, dropped, dropped_count,
					      &(struct excerpt_style){ .has_no_stack = true });

	profile_keep_samples(profile, keep);
	return hidden;
}
