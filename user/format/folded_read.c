// The text is read twice: the unit of the values depends on all of the counts.
#include <ctype.h>
#include <math.h>

#include "base/log.h"
#include "format/folded.h"
#include "format/folded_count.h"
#include "format/piece.h"
#include "format/read_limits.h"

#define QUOTED_CHARACTERS 60
#define MAX_SUM 0x1p62

struct line {
	struct piece text;
	size_t number;
	struct piece frames;
	struct folded_count count;
};

struct reader {
	struct profile *profile;
	struct pool names; // numbered as the profile's locations
	VEC(uint32_t) stack;
	size_t stack_lines;
	size_t lines_with_two_counts;
	size_t lines_by_form[COUNT_UNGROUPED + 1];
	struct line first_grouped;
	size_t first_commented; // the number of a line that starts as a comment but is a stack
	double sum;
	int decimals;
	bool rounded;
};

static bool ends_with_count(struct piece span, struct folded_count *count)
{
	return folded_count_parse(last_word(span).start, span.end, count);
}

static int refuse(const struct reader *reader, const struct line *line, const char *cause,
		  struct error *err)
{
	// The count is at the end, so that is the part to show.
	const char *start = line->text.end - MIN(length_of(line->text), QUOTED_CHARACTERS);

	error_say(
		err, -EBADMSG, "%sline %zu %s: '%s%.*s'",
		reader->stack_lines ? "its " : "it is text, but not folded stacks: ", line->number,
		cause, start > line->text.start ? "..." : "", (int)(line->text.end - start), start);
	return error_remedy(
		err, -EBADMSG,
		"Give a pprof file, the output of plain `perf script`, or lines such as "
		"`main;parse;lex 12`.");
}

static int refuse_count(const struct reader *reader, const struct line *line, struct error *err)
{
	struct piece word = last_word(line->text);
	struct folded_count count;

	if (*word.start == '-' && folded_count_parse(word.start + 1, word.end, &count)) {
		refuse(reader, line, "has a negative count", err);
		return error_remedy(err, -EBADMSG,
				    "To compare two profiles, give both to `sonde diff`.");
	}
	if (length_of(line->frames) && isdigit((unsigned char)*word.start) &&
	    has_only(word, "0123456789.,'_")) {
		refuse(reader, line, "has a decimal comma or a thousands separator in its count",
		       err);
		return error_remedy(err, -EBADMSG, "Write counts as 1250 or 1.25.");
	}
	return refuse(reader, line, "does not end with a space and a count", err);
}

static uint32_t find_location(struct reader *reader, struct piece name)
{
	uint32_t location = pool_add(&reader->names, name.start, length_of(name));

	if (location == reader->profile->locations.count)
		profile_add_marker(reader->profile, pool_get(&reader->names, location));
	return location;
}

static int read_stack(struct reader *reader, const struct line *line, struct error *err)
{
	struct piece frames = line->frames;

	reader->stack.count = 0;
	while (frames.start < frames.end) {
		const char *separator = memrchr(frames.start, ';', length_of(frames));
		struct piece name = trim(
			(struct piece){ separator ? separator + 1 : frames.start, frames.end });

		if (length_of(name))
			VEC_PUSH(&reader->stack, find_location(reader, name));
		if (reader->stack.count > MAX_STACK_DEPTH)
			return error_say(err, -EFBIG,
					 "its line %zu has more frames than the limit of %d",
					 line->number, MAX_STACK_DEPTH);
		frames.end = separator ?: frames.start;
	}
	return 0;
}

// The length of the `#` or `//` that starts the line, or 0.
static size_t comment_mark(struct piece line)
{
	if (length_of(line) >= 2 && !memcmp(line.start, "//", 2))
		return 2;
	return *line.start == '#';
}

// A process may be called `#1` and a path may start with `//`, so a line that could be a stack is
// one.
static bool is_comment(struct piece line)
{
	size_t mark = comment_mark(line);
	struct folded_count count;

	if (!mark)
		return false;
	return !ends_with_count(line, &count) || (isblank((unsigned char)line.start[mark]) &&
						  !memchr(line.start, ';', length_of(line)));
}

static int survey_line(struct reader *reader, const struct line *line, struct error *err)
{
	struct decimal number = line->count.number;
	size_t mark = comment_mark(line->text);
	struct folded_count other;

	reader->sum += (double)number.digits * pow(10, number.exponent);
	if (reader->sum >= MAX_SUM)
		return refuse(reader, line, "brings the counts to more than 2^62", err);
	reader->decimals = MAX(reader->decimals, -number.exponent);
	reader->rounded |= line->count.rounded;
	reader->stack_lines++;
	reader->lines_with_two_counts += last_word(line->frames).start > line->frames.start &&
					 ends_with_count(line->frames, &other);
	if (!reader->lines_by_form[line->count.form]++ && line->count.form == COUNT_GROUPED)
		reader->first_grouped = *line;
	if (mark && isblank((unsigned char)line->text.start[mark]))
		reader->first_commented = reader->first_commented ?: line->number;
	return 0;
}

static int add_line(struct reader *reader, const struct line *line, struct error *err)
{
	int ret = read_stack(reader, line, err);

	if (ret)
		return ret;
	uint32_t stack =
		profile_add_stack(reader->profile, reader->stack.items, reader->stack.count);
	uint64_t value = fractions_scale(line->count.number, reader->decimals, &reader->rounded);

	profile_add_sample(reader->profile, (struct profile_sample){ stack, 0 },
			   &(int64_t){ (int64_t)value });
	return 0;
}

typedef int line_handler(struct reader *reader, const struct line *line, struct error *err);

static int read_line(struct reader *reader, struct piece whole, size_t number, line_handler *handle,
		     struct error *err)
{
	struct line line = { .text = trim(whole), .number = number };
	struct piece word = last_word(line.text);

	if (!length_of(line.text) || is_comment(line.text))
		return 0;
	if (memchr(line.text.start, 0, length_of(line.text)))
		return refuse(reader, &line, "has a zero byte", err);
	line.frames = trim((struct piece){ line.text.start, word.start });
	// An empty stack is written as a space and its count.
	if (!folded_count_parse(word.start, word.end, &line.count) || word.start == whole.start)
		return refuse_count(reader, &line, err);
	return handle(reader, &line, err);
}

static int read_lines(struct reader *reader, struct piece text, line_handler *handle,
		      struct error *err)
{
	struct lines lines = lines_of(text);
	struct piece line;
	int ret = 0;

	while (!ret && lines_take(&lines, &line))
		ret = read_line(reader, line, lines.number, handle, err);
	return ret;
}

static bool is_point_ambiguous(const struct reader *reader)
{
	return reader->lines_by_form[COUNT_GROUPED] && !reader->lines_by_form[COUNT_UNGROUPED];
}

static int survey(struct reader *reader, struct piece text, struct error *err)
{
	int ret = read_lines(reader, text, survey_line, err);

	if (ret)
		return ret;
	if (!reader->stack_lines)
		return error_say(err, -EBADMSG, "it has only blank lines and comments");
	// If every count has such a point, the shares are the same either way.
	if (is_point_ambiguous(reader) && reader->lines_by_form[COUNT_DIGITS]) {
		refuse(reader, &reader->first_grouped,
		       "has a point that may start a fraction or separate thousands", err);
		return error_remedy(
			err, -EBADMSG,
			"If it starts a fraction, add a 0 to that count. If not, remove "
			"the points from all counts.");
	}
	reader->decimals = fractions_fit(reader->decimals, reader->sum);
	return 0;
}

static void warn_of_doubts(const struct reader *reader)
{
	if (reader->lines_with_two_counts == reader->stack_lines)
		log_warning("every line ends with two numbers, as in a comparison. The first is "
			    "taken for part of a name.");
	if (is_point_ambiguous(reader))
		log_warning("every count has three digits after a point. They are taken for a "
			    "fraction, not for a group of thousands.");
	if (reader->first_commented)
		log_warning("line %zu starts as a comment does, but has frames and a count. It is "
			    "taken for a stack.",
			    reader->first_commented);
	if (reader->rounded)
		fractions_warn_of_rounding(reader->decimals);
}

int folded_read(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = profile_create();
	struct reader reader = { .profile = profile };
	struct piece text = { bytes, (const char *)bytes + size };
	int ret = survey(&reader, text, err);

	if (ret)
		return ret;
	profile->period_type.type = profile_add_string(profile, "samples");
	profile->period_type.unit = profile_add_string(profile, "count");
	profile->period = 1;
	VEC_PUSH(&profile->sample_types,
		 { profile->period_type.type, fractions_add_unit(profile, reader.decimals) });
	ret = read_lines(&reader, text, add_line, err);
	pool_free(&reader.names);
	VEC_FREE(&reader.stack);
	if (ret)
		return ret;
	fractions_trim(profile, 0);
	warn_of_doubts(&reader);
	*out = TAKE(profile);
	return 0;
}
