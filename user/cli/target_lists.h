// Targets as a shell hands them over: `-p $(pgrep nginx)` gives an option several words.
#pragma once

#include <stdbool.h>

#include "cli/command_line.h"

// Whether `word`, which follows a value of `option` and may be null, is another value of it.
bool target_list_continues(const struct command_line *line, int option, const char *word);
