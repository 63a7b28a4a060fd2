#include "profile/stable_name.h"

#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

#define RUST_HASH_DIGITS 16

static bool is_copy_suffix(const char *text)
{
	static const char *const words[] = { ".isra.",	 ".constprop.", ".part.",
					     ".llvm.",	 ".lto_priv.",	".localalias.",
					     ".__uniq.", ".cold.",	".specialized." };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (text_starts_with(text, words[i]) &&
		    strspn(text + strlen(words[i]), "0123456789"))
			return true;
	}
	return !strcmp(text, ".cold");
}

void stable_name_cut(char *name)
{
	char *clone = strstr(name, " [clone .");

	if (clone && clone > name)
		*clone = '\0';
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		if (dot > name && is_copy_suffix(dot)) {
			*dot = '\0';
			break;
		}
	}
	size_t length = strlen(name);

	if (length <= RUST_HASH_DIGITS + 3)
		return;
	char *hash = name + length - RUST_HASH_DIGITS - 3;

	if (text_starts_with(hash, "::h") &&
	    strspn(hash + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
		*hash = '\0';
}
