#include "format/perf_line.h"

#include "base/numbers.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
// The widths to which perf pads these.
#define PERIOD_COLUMNS 10
#define ADDRESS_COLUMNS 16
// A name has few words, and at most three other fields stand before the time.
#define MAX_LEADING_WORDS 16
// So that a time in nanoseconds fits 63 bits.
#define MAX_SECONDS 8000000000LL

int64_t perf_parse_number(struct piece word)
{
	int64_t number = 0;

	if (!length_of(word) || length_of(word) > 18 || !has_only(word, DIGITS))
		return PERF_ABSENT;
	while (word.start < word.end)
		number = 10 * number + (*word.start++ - '0');
	return number;
}

// Cuts the word at its last `mark`. False if it has none.
static bool split(struct piece word, char mark, struct piece *left, struct piece *right)
{
	const char *at = length_of(word) ? memrchr(word.start, mark, length_of(word)) : NULL;

	*left = (struct piece){ word.start, at ?: word.start };
	*right = (struct piece){ at ? at + 1 : word.start, word.end };
	return at;
}

static int64_t parse_time(struct piece word)
{
	struct piece whole;
	struct piece fraction;

	if (!piece_ends_with(word, ":") ||
	    !split((struct piece){ word.start, word.end - 1 }, '.', &whole, &fraction) ||
	    perf_parse_number(fraction) < 0)
		return PERF_ABSENT;
	int64_t time = perf_parse_number(whole);

	if (time < 0 || time > MAX_SECONDS)
		return PERF_ABSENT;
	for (size_t i = 0; i < 3; i++)
		time = 10 * time + (i < length_of(fraction) ? fraction.start[i] - '0' : 0);
	return time;
}

// The id of a thread that has exited is -1.
static bool is_id(struct piece word)
{
	return perf_parse_number(word) >= 0 || piece_equals(word, "-1");
}

static bool is_thread(struct piece word)
{
	struct piece pid;
	struct piece tid;

	return (!split(word, '/', &pid, &tid) || is_id(pid)) && is_id(tid);
}

static bool is_cpu(struct piece word)
{
	return length_of(word) > 2 && *word.start == '[' && word.end[-1] == ']' &&
	       has_only((struct piece){ word.start + 1, word.end - 1 }, DIGITS "-");
}

static struct piece without_last_word(struct piece text)
{
	return trim((struct piece){ text.start, last_word(text).start });
}

// -F +tod prints "2026-01-31 09:30:05.250000" before the time.
static struct piece without_time_of_day(struct piece text)
{
	struct piece before = without_last_word(text);
	struct piece day = last_word(before);

	return length_of(day) == strlen("2026-01-31") && has_only(day, DIGITS "-") &&
			       day.start[4] == '-' && has_only(last_word(text), DIGITS ":.")
		       ? without_last_word(before)
		       : text;
}

// From the right, since a name may have spaces and digits.
static void parse_task(struct piece text, struct perf_heading *out)
{
	struct piece before = without_last_word(text = without_time_of_day(trim(text)));
	struct piece pid;
	struct piece tid;

	// The letters of -F +misc.
	if (has_only(last_word(text), "KUHGgMESp") &&
	    (is_cpu(last_word(before)) || is_thread(last_word(before))))
		text = before;
	if (is_cpu(last_word(text)))
		text = without_last_word(text);
	if (is_thread(last_word(text))) {
		split(last_word(text), '/', &pid, &tid);
		out->pid = perf_parse_number(pid);
		out->tid = perf_parse_number(tid);
		text = without_last_word(text);
	}
	out->comm = text;
}

// "[PERIOD] [EVENT:] REST"
static void parse_event(struct piece text, struct perf_heading *out)
{
	struct piece word = first_word(text);
	struct piece next = first_word((struct piece){ word.end, text.end });

	if (perf_parse_number(word) >= 0 &&
	    (piece_ends_with(next, ":") || word.end - text.start <= ADDRESS_COLUMNS)) {
		out->period = perf_parse_number(word);
		text.start = word.end;
		word = next;
	}
	if (piece_ends_with(word, ":")) {
		out->event = (struct piece){ word.start, word.end - 1 };
		text.start = word.end;
	} else if (piece_starts_with(word, "PERF_RECORD_")) {
		out->event = word;
		text.start = word.end;
	}
	out->rest = text;
}

// Without a time before it, only its padding tells a period from a thread. Returns where it starts.
static const char *find_period(struct piece text)
{
	struct piece word = last_word(text = trim(text));
	const char *start = without_last_word(text).end;

	return perf_parse_number(word) >= 0 && word.end - start > PERIOD_COLUMNS &&
			       (is_thread(last_word(without_last_word(text))) ||
				is_cpu(last_word(without_last_word(text))))
		       ? start
		       : text.end;
}

bool perf_parse_heading(struct piece line, struct perf_heading *out)
{
	const struct piece none = { line.end, line.end };
	struct piece previous = none;
	struct piece word = first_word(line);
	const char *event = NULL;

	*out = (struct perf_heading){ none,	   PERF_ABSENT, PERF_ABSENT, PERF_ABSENT,
				      PERF_ABSENT, none,	none };
	for (int i = 0; i < MAX_LEADING_WORDS && length_of(word); i++) {
		if ((out->time_ms = parse_time(word)) >= 0) {
			parse_task((struct piece){ line.start, word.start }, out);
			parse_event((struct piece){ word.end, line.end }, out);
			return true;
		}
		if (!event && i >= 2 && piece_ends_with(word, ":") &&
		    (is_thread(previous) || is_cpu(previous)))
			event = word.start;
		previous = word;
		word = first_word((struct piece){ word.end, line.end });
	}
	word = last_word(trim(line));
	const char *end = event ?: piece_ends_with(word, ":") ? word.start : line.end;

	end = find_period((struct piece){ line.start, end });
	parse_task((struct piece){ line.start, end }, out);
	parse_event((struct piece){ end, line.end }, out);
	return event;
}

// The bracket that opens the module. A C++ symbol may end with a bracket too, and a path have some.
static const char *find_module(struct piece text)
{
	size_t depth = 0;

	for (const char *at = text.end; piece_ends_with(text, ")") && at-- > text.start;) {
		depth += *at == ')';
		if (*at == '(' && !--depth)
			return at == text.start || at[-1] == ' ' ? at : NULL;
	}
	return NULL;
}

static struct piece without_offset(struct piece text)
{
	struct piece name;
	struct piece offset;

	return split(text, '+', &name, &offset) && piece_starts_with(offset, "0x") &&
			       has_only((struct piece){ offset.start + 2, offset.end }, HEX_DIGITS)
		       ? name
		       : text;
}

bool perf_parse_frame(struct piece line, struct perf_frame *out)
{
	struct piece word = first_word(line);
	struct piece text = trim((struct piece){ word.end, line.end });
	const char *module = find_module(text);

	if (!length_of(word) || length_of(word) > ADDRESS_COLUMNS || !has_only(word, HEX_DIGITS))
		return false;
	*out = (struct perf_frame){
		.symbol = trim((struct piece){ text.start, module ?: text.end }),
		.module = { module ? module + 1 : text.end, text.end - !!module }
	};
	for (; word.start < word.end; word.start++)
		out->address = out->address << 4 |
			       (uint64_t)(*word.start - (*word.start < 'a' ? '0' : 'a' - 10));
	out->symbol = without_offset(out->symbol);
	out->module = without_offset(out->module);
	out->is_inlined = piece_equals(out->module, "inlined");
	if (out->is_inlined || piece_equals(out->module, "[unknown]"))
		out->module.end = out->module.start;
	if (piece_equals(out->symbol, "[unknown]"))
		out->symbol.end = out->symbol.start;
	return true;
}

const char *perf_find_extra_field(struct piece line)
{
	static const char *const names[] = { " insn:", " ilen:", " ABI:" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		line.end =
			memmem(line.start, length_of(line), names[i], strlen(names[i])) ?: line.end;
	return line.end;
}

// Many options of -F print more fields after the module.
static const char *end_of_module(struct piece text)
{
	const char *end = length_of(text) ? memrchr(text.start, ')', length_of(text)) : NULL;
	const char *module = end ? find_module((struct piece){ text.start, end + 1 }) : NULL;

	return module && (module[1] == '/' || module[1] == '[') ? end + 1 : text.end;
}

// It is the last field of an address's width: -F +addr puts the data's address before it.
bool perf_parse_own_frame(struct piece rest, struct perf_frame *out)
{
	rest.end = perf_find_extra_field(rest);
	rest.end = end_of_module(rest);
	const char *found = piece_ends_with(trim(rest), ")") ? rest.start : NULL;

	for (struct piece left = rest, word; length_of(word = first_word(left));
	     left.start = word.end) {
		if (word.end - left.start > ADDRESS_COLUMNS && has_only(word, HEX_DIGITS))
			found = word.start;
	}
	return found && perf_parse_frame((struct piece){ found, rest.end }, out);
}

void perf_parse_source(struct piece line, struct piece *file, uint32_t *number, bool *is_inlined)
{
	struct piece digits;

	line = trim(line);
	*is_inlined = piece_ends_with(line, " (inlined)");
	if (*is_inlined)
		line = without_last_word(line);
	split(line, ':', file, &digits);
	int64_t parsed = perf_parse_number(digits);

	*number = parsed > 0 && parsed <= UINT32_MAX ? (uint32_t)parsed : 0;
	if (parsed < 0 || piece_equals(*file, "??"))
		file->end = file->start;
}
