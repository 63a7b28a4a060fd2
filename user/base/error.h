// Failures: a function returns 0 or -errno, and describes what went wrong in a `struct error`.
#pragma once

#include <stdbool.h>

struct error {
	char message[768]; // what failed and why
	char remedy[512];  // what the user can do about it; may be empty
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

// Each function that takes a `code` returns it, and all accept a null `err`.

// Sets the message to the text, a colon and the description of `code`.
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
// Sets the message to the text alone, for causes that no errno describes well.
int error_say(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
// Puts context in front of the message.
int error_wrap(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
// Adds the remedy to an error whose message is set. A lack of descriptors keeps its own remedy.
int error_remedy(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);

// Whether it is a lack of descriptors, memory or threads. That says nothing of what was asked for,
// and asking again may succeed.
bool error_is_shortage(int code);
