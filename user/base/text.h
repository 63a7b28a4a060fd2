// Untrusted bytes made safe to store and to show.
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool text_is_utf8(const char *text);
// A copy in which each byte that is not part of a UTF-8 character is U+FFFD. The caller frees it.
char *text_to_utf8(const char *text);
// A copy in which invalid bytes, control characters and direction overrides read `\xNN`, so that
// it is one line that cannot drive a terminal. The caller frees it.
char *text_printable(const char *text);
// Cuts valid UTF-8 in place to `max_characters` (at least 4), ending it with "..." if it was
// longer.
void text_shorten(char *text, size_t max_characters);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// What follows the last slash.
const char *text_basename(const char *path);
// What follows `folder` in a path that is inside it: "" or "/a/b". NULL for any other path.
const char *text_path_within(const char *path, const char *folder);
