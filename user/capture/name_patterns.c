#include "capture/name_patterns.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/scope.h"

// Of the part that stands for one character.
static size_t atom_length(const char *pattern)
{
	if (*pattern == '\\' && pattern[1])
		return 2;
	if (*pattern != '[')
		return 1;
	const char *at = pattern + 1;

	at += *at == '!' || *at == '^';
	for (at += *at == ']'; *at && *at != ']'; at++) {
		if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
			at = strstr(at, ":]") + 1;
	}
	return *at ? (size_t)(at + 1 - pattern) : 1;
}

static void set_bit(struct name_patterns *patterns, unsigned row, unsigned place)
{
	unsigned bit = patterns->count * PATTERN_BITS + place;

	patterns->rows[row].words[bit / 64] |= 1ULL << (bit % 64);
}

int name_patterns_add(struct name_patterns *patterns, const char *pattern, struct error *err)
{
	unsigned place = 0;

	if (patterns->count == MAX_NAME_PATTERNS)
		return error_say(err, -EINVAL, "--comm can be given at most %d times",
				 MAX_NAME_PATTERNS);
	set_bit(patterns, ROW_START, 0);
	for (const char *at = pattern; *at; at += atom_length(at)) {
		AUTO_FREE char *atom = mem_printf("%.*s", (int)atom_length(at), at);

		if (*at == '*') {
			set_bit(patterns, ROW_STARS, place);
			continue;
		}
		if (place == PATTERN_BITS - 1 && !strpbrk(pattern, "*?["))
			break;
		if (++place == PATTERN_BITS) {
			error_say(err, -EINVAL,
				  "'%s' can match no process: the kernel keeps %d characters of a "
				  "name",
				  pattern, PATTERN_BITS - 1);
			return error_remedy(err, -EINVAL, "`ps -e -o comm` shows the names.");
		}
		// Bytes of a longer character match only themselves, and `?`.
		for (unsigned byte = 1; byte <= 0xff; byte++) {
			if (*at == '?' || (atom[1] ? !fnmatch(atom, (char[]){ (char)byte, 0 }, 0)
						   : byte == (unsigned char)*at))
				set_bit(patterns, byte, place);
		}
	}
	set_bit(patterns, ROW_END, place);
	patterns->count++;
	return 0;
}

bool name_patterns_match(const struct name_patterns *patterns, const char *name)
{
	struct pattern_bits state = patterns->rows[ROW_START];

	for (; *name; name++)
		patterns_step(&state, &patterns->rows[(unsigned char)*name],
			      &patterns->rows[ROW_STARS]);
	return patterns_meet(&state, &patterns->rows[ROW_END]);
}
