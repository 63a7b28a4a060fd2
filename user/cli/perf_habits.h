// What to say to someone who has typed one of perf's words.
#pragma once

// Each gives a sentence, or NULL.
const char *perf_habit_of_option(const char *command, const char *option);
const char *perf_habit_of_command(const char *command);
