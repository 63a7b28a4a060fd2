#include "runtime/node/classes.h"

#include "base/numbers.h"

#define MAX_DEPTH 1024
#define MAX_MEMBERS 100000

struct word {
	uint32_t position;
	uint32_t length; // 0 for none
};

// An open bracket.
struct level {
	uint8_t closer;	     // a backtick for the brace of a template
	bool is_condition;   // a statement follows it
	struct word body_of; // a class
	bool awaits_body;    // a class has begun directly in it
	struct word class_name;
};

enum token {
	TOKEN_OPERATOR, // a slash after it starts a regular expression
	TOKEN_VALUE,
	TOKEN_DOT,
	TOKEN_CONDITION, // a keyword such as `if`
	TOKEN_CLASS,
};

struct scan {
	const uint8_t *text;
	uint32_t length;
	uint32_t at;
	enum token last;
	struct word last_word; // if that was the last token
	struct word assigned;  // if the last tokens were that and an equals sign
	size_t depth;
	struct level levels[MAX_DEPTH];
};

static bool is_letter(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26 || (uint8_t)(c - '0') < 10 || c == '_' ||
	       c == '$' || c == '#' || c == '\\' || c > 127;
}

static bool is_newline(uint8_t c)
{
	return c == '\n' || c == '\r';
}

// `list` has a space before and after each word.
static bool is_among(const struct scan *scan, struct word word, const char *list)
{
	char spaced[16] = " ";

	if (word.length < 2 || word.length > sizeof(spaced) - 3)
		return false;
	memcpy(spaced + 1, scan->text + word.position, word.length);
	spaced[word.length + 1] = ' ';
	return strstr(list, spaced) != NULL;
}

static enum token take_word(struct scan *scan, struct word word)
{
	struct level *level = &scan->levels[scan->depth];

	if (scan->last == TOKEN_DOT)
		return TOKEN_VALUE;
	if (scan->last == TOKEN_CLASS) {
		level->awaits_body = true;
		if (!is_among(scan, word, " extends "))
			level->class_name = word;
		return TOKEN_VALUE;
	}
	if (is_among(scan, word, " class ")) {
		level->class_name = scan->assigned;
		return TOKEN_CLASS;
	}
	if (is_among(scan, word, " if while for with "))
		return TOKEN_CONDITION;
	return is_among(scan, word,
			" return typeof case do else in of instanceof new void delete throw yield "
			"await default ")
		       ? TOKEN_OPERATOR
		       : TOKEN_VALUE;
}

// Goes past the closing quote or slash. False if the line ends first.
static bool skip_literal(struct scan *scan, uint8_t closer)
{
	bool is_in_set = false;

	for (uint32_t at = scan->at; at < scan->length && !is_newline(scan->text[at]); at++) {
		uint8_t c = scan->text[at];

		if (c == closer && !is_in_set) {
			scan->at = at + 1;
			return true;
		}
		if (c == '\\' && at + 2 < scan->length)
			at += 1 + (scan->text[at + 1] == '\r' && scan->text[at + 2] == '\n');
		else if (closer == '/' && (c == '[' || c == ']'))
			is_in_set = c == '[';
	}
	return false;
}

static bool open_level(struct scan *scan, struct level level)
{
	if (scan->depth + 1 == MAX_DEPTH)
		return false;
	scan->levels[++scan->depth] = level;
	scan->last = TOKEN_OPERATOR;
	return true;
}

// As far as its end, or its next substitution.
static bool skip_template(struct scan *scan)
{
	scan->last = TOKEN_VALUE;
	while (scan->at < scan->length) {
		uint8_t c = scan->text[scan->at++];

		if (c == '`')
			return true;
		if (c == '$' && scan->text[scan->at] == '{') {
			scan->at++;
			return open_level(scan, (struct level){ .closer = '`' });
		}
		scan->at += c == '\\';
	}
	return false;
}

static bool close_level(struct scan *scan, uint8_t c)
{
	const struct level *level = &scan->levels[scan->depth];

	if (!scan->depth)
		return false;
	scan->depth--;
	if (c == '}' && level->closer == '`')
		return skip_template(scan);
	// A brace more often ends a block than an object that is then divided.
	scan->last = c == '}' || level->is_condition ? TOKEN_OPERATOR : TOKEN_VALUE;
	return c == level->closer;
}

static bool take_punctuation(struct scan *scan, struct node_members *members, uint8_t c)
{
	struct level *level = &scan->levels[scan->depth];
	enum token last = scan->last;
	bool is_body = c == '{' && (level->awaits_body || last == TOKEN_CLASS);

	scan->last = TOKEN_VALUE;
	switch (c) {
	case '"':
	case '\'':
		return skip_literal(scan, c);
	case '`':
		return skip_template(scan);
	case '(':
		if (level->body_of.length && members->all.count < MAX_MEMBERS)
			VEC_PUSH(&members->all,
				 { scan->at - 1, level->body_of.position, level->body_of.length });
		return open_level(scan, (struct level){ .closer = ')',
							.is_condition = last == TOKEN_CONDITION });
	case '[':
		return open_level(scan, (struct level){ .closer = ']' });
	case '{':
		level->awaits_body = false;
		return open_level(scan, (struct level){ .closer = '}',
							.body_of = is_body ? level->class_name
									   : (struct word){ 0 } });
	case ')':
	case ']':
	case '}':
		return close_level(scan, c);
	default:
		break;
	}
	if (c == '/' && last == TOKEN_OPERATOR && skip_literal(scan, c))
		return true;
	if (c == '.' && scan->text[scan->at] == c && scan->text[scan->at + 1] == c) {
		scan->at += 2;
		c = 0;
	}
	if ((c == '+' || c == '-') && scan->text[scan->at] == c)
		scan->at++;
	else
		scan->last = c == '.' ? TOKEN_DOT : TOKEN_OPERATOR;
	return true;
}

// Returns whether there was one.
static bool skip_comment(struct scan *scan)
{
	const uint8_t *text = scan->text + scan->at;

	if (text[0] == '/' && text[1] == '*') {
		const uint8_t *end = memmem(text + 2, scan->length - scan->at - 2, "*/", 2);

		scan->at = end ? (uint32_t)(end + 2 - scan->text) : scan->length;
		return true;
	}
	if (scan->at || text[0] != '#' ? text[0] != '/' || text[1] != '/' : text[1] != '!')
		return false;
	while (scan->at < scan->length && !is_newline(scan->text[scan->at]))
		scan->at++;
	return true;
}

static bool take_token(struct scan *scan, struct node_members *members)
{
	uint8_t c = scan->text[scan->at];
	struct word word = { scan->at, 0 };
	bool is_sound = true;

	while (is_letter(scan->text[scan->at]))
		scan->at++;
	word.length = scan->at - word.position;
	if (word.length) {
		scan->last = take_word(scan, word);
	} else {
		scan->at++;
		is_sound = take_punctuation(scan, members, c);
	}
	scan->assigned = c == '=' ? scan->last_word : (struct word){ 0 };
	scan->last_word = word;
	return is_sound;
}

void node_members_find(struct node_members *members, const uint8_t *text, uint32_t length)
{
	struct scan scan = { .text = text, .length = length };
	bool is_sound = true;

	while (is_sound && scan.at < length) {
		if (text[scan.at] <= ' ')
			scan.at++;
		else if (!skip_comment(&scan))
			is_sound = take_token(&scan, members);
	}
	if (!is_sound || scan.depth)
		VEC_FREE(&members->all);
}

static int compare_members(const void *a, const void *b)
{
	return COMPARE(((const struct node_member *)a)->position,
		       ((const struct node_member *)b)->position);
}

const struct node_member *node_members_at(const struct node_members *members, uint32_t position)
{
	return members->all.count
		       ? bsearch(&(struct node_member){ .position = position }, members->all.items,
				 members->all.count, sizeof(struct node_member), compare_members)
		       : NULL;
}
