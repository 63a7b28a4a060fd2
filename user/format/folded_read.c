#include <ctype.h>

#include "base/log.h"
#include "format/folded.h"
#include "format/read_limits.h"

#define QUOTED_CHARACTERS 60
#define MAX_SUM ((uint64_t)1 << 62)

struct span {
	const char *start;
	const char *end;
};

struct reader {
	struct profile *profile;
	struct pool names; // numbered as the profile's locations
	VEC(uint32_t) stack;
	size_t line_number;
	size_t stack_lines;
	size_t lines_with_two_counts;
	uint64_t sum;
};

static size_t length_of(struct span span)
{
	return (size_t)(span.end - span.start);
}

static struct span trim(struct span span)
{
	while (span.start < span.end && isblank((unsigned char)*span.start))
		span.start++;
	while (span.start < span.end && isblank((unsigned char)span.end[-1]))
		span.end--;
	return span;
}

static struct span last_word(struct span span)
{
	const char *start = span.end;

	while (start > span.start && !isblank((unsigned char)start[-1]))
		start--;
	return (struct span){ start, span.end };
}

// Scripts that compute in floating point write `12.0`. `1.000` may be a thousand, and is refused.
static bool parse_count(struct span word, uint64_t *count)
{
	const char *at = word.start;

	for (*count = 0; at < word.end && isdigit((unsigned char)*at); at++)
		*count = *count > MAX_SUM / 10 ? MAX_SUM : *count * 10 + (uint64_t)(*at - '0');
	size_t rest = (size_t)(word.end - at);

	return at > word.start && (!rest || ((rest == 2 || rest == 3) && !memcmp(at, ".00", rest)));
}

static int refuse(const struct reader *reader, struct span line, const char *cause,
		  struct error *err)
{
	// The count is at the end, so that is the part to show.
	const char *start = line.end - MIN(length_of(line), QUOTED_CHARACTERS);

	error_say(err, -EBADMSG, "%sline %zu %s: '%s%.*s'",
		  reader->stack_lines ? "its " : "it is text, but not folded stacks: ",
		  reader->line_number, cause, start > line.start ? "..." : "",
		  (int)(line.end - start), start);
	return error_remedy(
		err, -EBADMSG,
		"Give a pprof file, or lines such as `main;parse;lex 12`. The output of "
		"`perf script` has to be collapsed first.");
}

static uint32_t find_location(struct reader *reader, struct span name)
{
	uint32_t location = pool_add(&reader->names, name.start, length_of(name));

	if (location == reader->profile->locations.count)
		profile_add_marker(reader->profile, pool_get(&reader->names, location));
	return location;
}

static int read_stack(struct reader *reader, struct span frames, struct error *err)
{
	reader->stack.count = 0;
	while (frames.start < frames.end) {
		const char *separator = memrchr(frames.start, ';', length_of(frames));
		struct span name =
			trim((struct span){ separator ? separator + 1 : frames.start, frames.end });

		if (length_of(name))
			VEC_PUSH(&reader->stack, find_location(reader, name));
		if (reader->stack.count > MAX_STACK_DEPTH)
			return error_say(err, -EFBIG,
					 "its line %zu has more frames than the limit of %d",
					 reader->line_number, MAX_STACK_DEPTH);
		frames.end = separator ?: frames.start;
	}
	return 0;
}

// A process may be called `#1`, so a line that could be a stack is one.
static bool is_comment(struct span line)
{
	uint64_t count;

	if (*line.start != '#')
		return false;
	return !parse_count(last_word(line), &count) ||
	       (isblank((unsigned char)line.start[1]) && !memchr(line.start, ';', length_of(line)));
}

static int read_line(struct reader *reader, struct span whole, struct error *err)
{
	struct span line = trim(whole);
	struct span word = last_word(line);
	struct span frames = trim((struct span){ line.start, word.start });
	uint64_t count;
	uint64_t other;

	if (!length_of(line) || is_comment(line))
		return 0;
	if (memchr(line.start, 0, length_of(line)))
		return refuse(reader, line, "has a zero byte", err);
	// An empty stack is written as a space and its count.
	if (!parse_count(word, &count) || word.start == whole.start)
		return refuse(reader, line, "does not end with a space and a whole number", err);
	reader->sum += count;
	if (reader->sum >= MAX_SUM)
		return refuse(reader, line, "brings the counts to more than 2^62", err);
	reader->stack_lines++;
	reader->lines_with_two_counts +=
		last_word(frames).start > frames.start && parse_count(last_word(frames), &other);

	int ret = read_stack(reader, frames, err);

	if (ret)
		return ret;
	uint32_t stack =
		profile_add_stack(reader->profile, reader->stack.items, reader->stack.count);

	profile_add_sample(reader->profile, (struct profile_sample){ stack, 0 },
			   &(int64_t){ (int64_t)count });
	return 0;
}

static int read_lines(struct reader *reader, struct span text, struct error *err)
{
	char newline = memchr(text.start, '\n', length_of(text)) ? '\n' : '\r';
	int ret = 0;

	while (!ret && text.start < text.end) {
		struct span line = { text.start,
				     memchr(text.start, newline, length_of(text)) ?: text.end };

		text.start = line.end < text.end ? line.end + 1 : text.end;
		// Files that were joined have a byte-order mark each.
		if (length_of(line) >= 3 && !memcmp(line.start, "\xef\xbb\xbf", 3))
			line.start += 3;
		// Control-Z ends a text file that DOS tools wrote.
		while (length_of(line) && (line.end[-1] == '\r' || line.end[-1] == '\x1a'))
			line.end--;
		reader->line_number++;
		ret = read_line(reader, line, err);
	}
	return ret;
}

int folded_read(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = profile_create();
	struct reader reader = { .profile = profile };

	VEC_PUSH(&profile->sample_types,
		 { profile_add_string(profile, "samples"), profile_add_string(profile, "count") });
	profile->period_type = profile->sample_types.items[0];
	profile->period = 1;

	int ret = read_lines(&reader, (struct span){ bytes, (const char *)bytes + size }, err);

	pool_free(&reader.names);
	VEC_FREE(&reader.stack);
	if (ret)
		return ret;
	if (!reader.stack_lines)
		return error_say(err, -EBADMSG, "it has only blank lines and comments");
	if (reader.lines_with_two_counts == reader.stack_lines)
		log_warning("every line ends with two numbers, as in a comparison. The first is "
			    "taken for part of a name.");
	*out = TAKE(profile);
	return 0;
}
