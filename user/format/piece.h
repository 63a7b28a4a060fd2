// Parts of a text that has no terminator, and its lines.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

struct piece {
	const char *start;
	const char *end;
};

static inline size_t length_of(struct piece piece)
{
	return (size_t)(piece.end - piece.start);
}

static inline struct piece trim(struct piece piece)
{
	while (piece.start < piece.end && isblank((unsigned char)*piece.start))
		piece.start++;
	while (piece.start < piece.end && isblank((unsigned char)piece.end[-1]))
		piece.end--;
	return piece;
}

// Skips the blanks before it.
static inline struct piece first_word(struct piece piece)
{
	struct piece word = { piece.start, piece.start };

	while (word.start < piece.end && isblank((unsigned char)*word.start))
		word.start++;
	for (word.end = word.start; word.end < piece.end && !isblank((unsigned char)*word.end);)
		word.end++;
	return word;
}

// Empty if the piece ends with a blank.
static inline struct piece last_word(struct piece piece)
{
	const char *start = piece.end;

	while (start > piece.start && !isblank((unsigned char)start[-1]))
		start--;
	return (struct piece){ start, piece.end };
}

static inline bool has_only(struct piece piece, const char *characters)
{
	while (piece.start < piece.end && *piece.start && strchr(characters, *piece.start))
		piece.start++;
	return piece.start == piece.end;
}

static inline bool piece_starts_with(struct piece piece, const char *text)
{
	return length_of(piece) >= strlen(text) && !memcmp(piece.start, text, strlen(text));
}

static inline bool piece_ends_with(struct piece piece, const char *text)
{
	return length_of(piece) >= strlen(text) &&
	       !memcmp(piece.end - strlen(text), text, strlen(text));
}

static inline bool piece_equals(struct piece piece, const char *text)
{
	return length_of(piece) == strlen(text) && piece_starts_with(piece, text);
}

struct lines {
	struct piece left;
	char newline;
	size_t number; // of the last one taken, from 1
};

static inline struct lines lines_of(struct piece text)
{
	return (struct lines){ text,
			       .newline = memchr(text.start, '\n', length_of(text)) ? '\n' : '\r' };
}

// False at the end.
static inline bool lines_take(struct lines *lines, struct piece *line)
{
	struct piece *left = &lines->left;

	if (!length_of(*left))
		return false;
	*line = (struct piece){ left->start, memchr(left->start, lines->newline, length_of(*left))
						     ?: left->end };
	left->start = line->end < left->end ? line->end + 1 : left->end;
	// Files that were joined have a byte-order mark each.
	if (piece_starts_with(*line, "\xef\xbb\xbf"))
		line->start += 3;
	// Control-Z ends a text file that DOS tools wrote.
	while (length_of(*line) && (line->end[-1] == '\r' || line->end[-1] == '\x1a'))
		line->end--;
	lines->number++;
	return true;
}
