// Messages on standard error. They are made printable, so they may quote untrusted names.
#pragma once

#include <stdbool.h>

#include "base/error.h"

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

// A line with no prefix.
void log_note(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
// Shown only under -v.
void log_debug(const char *format, ...) PRINTF_LIKE(1);
void log_error(const struct error *err);

// Shows one line that the next message replaces. Does nothing unless log_is_interactive().
void log_status(const char *format, ...) PRINTF_LIKE(1);
void log_clear_status(void);
// Whether standard error is a terminal on which cursor control is welcome.
bool log_is_interactive(void);
