#include "symbolize/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

// libiberty takes stack in proportion to the symbol's length.
#define MAX_SYMBOL_LENGTH (16 * KIB)
// A symbol refers back to its own parts, so its text can grow exponentially.
#define MAX_NAME_LENGTH (4 * KIB)
#define CUT_MARK "..."

struct output {
	char text[MAX_NAME_LENGTH + sizeof(CUT_MARK)];
	size_t length;
	jmp_buf full;
};

static void append(const char *piece, size_t size, void *context)
{
	struct output *out = context;
	size_t taken = MIN(size, MAX_NAME_LENGTH - out->length);

	memcpy(out->text + out->length, piece, taken);
	out->length += taken;
	out->text[out->length] = '\0';
	if (taken < size) {
		memcpy(out->text + out->length, CUT_MARK, sizeof(CUT_MARK));
		longjmp(out->full, 1);
	}
}

static bool run(const char *symbol, struct output *out)
{
	if (setjmp(out->full))
		return true;
	// A legacy Rust symbol is valid C++ too, so Rust goes first.
	out->length = 0;
	if (rust_demangle_callback(symbol, 0, append, out))
		return out->length != 0;
	out->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, out) &&
	       out->length;
}

// The length of `symbol` without what a compiler appends to a copy or a part of a function.
static size_t length_without_suffixes(const char *symbol)
{
	static const char *const numbered[] = { ".constprop.", ".isra.", ".part.",  ".cold.",
						".lto_priv.",  ".llvm.", ".__uniq." };

	for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
		if (!strcmp(dot, ".cold") || !strcmp(dot, ".localalias"))
			return (size_t)(dot - symbol);
		for (size_t i = 0; i < ARRAY_LEN(numbered); i++) {
			if (text_starts_with(dot, numbered[i]) &&
			    isdigit((unsigned char)dot[strlen(numbered[i])]))
				return (size_t)(dot - symbol);
		}
	}
	return strlen(symbol);
}

bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

// libiberty takes a hash with few different digits for none, and would show it.
static void vary_rust_hash(char *symbol, size_t length)
{
	static const char varied[] = "17h0123456789abcdefE";
	size_t tail_length = sizeof(varied) - 1;
	char *tail = symbol + length - MIN(length, tail_length);

	if (text_starts_with(tail, "17h") && strspn(tail + 3, "0123456789abcdef") == 16 &&
	    tail[tail_length - 1] == 'E')
		memcpy(tail, varied, sizeof(varied));
}

char *readable_name(const char *symbol)
{
	size_t length = length_without_suffixes(symbol);
	char *plain = mem_copy(symbol, length + 1);
	struct output out;

	plain[length] = '\0';
	if (!is_mangled(plain) || length > MAX_SYMBOL_LENGTH)
		return plain;
	AUTO_FREE char *varied = mem_strdup(plain);

	vary_rust_hash(varied, length);
	if (!run(varied, &out))
		return plain;
	free(plain);
	return mem_strdup(out.text);
}
