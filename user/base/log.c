#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/scope.h"
#include "base/text.h"

static bool is_verbose;
static bool status_shown; // guarded by the lock of stderr

void log_set_verbose(bool verbose)
{
	is_verbose = verbose;
}

bool log_is_verbose(void)
{
	return is_verbose;
}

bool log_is_interactive(void)
{
	const char *no_color = getenv("NO_COLOR");
	const char *term = getenv("TERM");

	if ((no_color && *no_color) || (term && !strcmp(term, "dumb")))
		return false;
	return isatty(STDERR_FILENO);
}

void log_clear_status(void)
{
	flockfile(stderr);
	if (status_shown)
		fputs("\r\033[K", stderr);
	status_shown = false;
	funlockfile(stderr);
}

static void print_line(const char *prefix, const char *text)
{
	AUTO_FREE char *shown = text_printable(text);

	flockfile(stderr);
	log_clear_status();
	fprintf(stderr, "%s%s\n", prefix, shown);
	funlockfile(stderr);
}

__attribute__((format(printf, 2, 0))) static void print_formatted(const char *prefix,
								  const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	print_line(prefix, text);
}

void log_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("", format, args);
	va_end(args);
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("sonde: warning: ", format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!is_verbose)
		return;
	va_start(args, format);
	print_formatted("sonde: ", format, args);
	va_end(args);
}

void log_error(const struct error *err)
{
	print_line("sonde: ", err->message);
	if (err->remedy[0])
		print_line("  ", err->remedy);
}

void log_status(const char *format, ...)
{
	struct winsize window;
	size_t columns = 80;
	char text[256];
	va_list args;

	if (!log_is_interactive())
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	// A line that wraps could not be erased.
	if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col > 4)
		columns = window.ws_col;
	AUTO_FREE char *shown = text_printable(text);
	text_shorten(shown, columns - 1);

	flockfile(stderr);
	fprintf(stderr, "\r%s\033[K", shown);
	status_shown = true;
	funlockfile(stderr);
}
