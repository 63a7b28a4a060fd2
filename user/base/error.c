#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

#define FORMAT_INTO(array, format)                                                                 \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf(array, sizeof(array), format, args);                                     \
		va_end(args);                                                                      \
	} while (0)

// If both do not fit, the context gives way: a long path must not hide what went wrong.
static void append_cause(struct error *err, const char *cause)
{
	size_t room = sizeof(err->message) - sizeof(": ");
	size_t used = strlen(err->message);
	size_t kept = room - MIN(strlen(cause), room - 64);

	if (used > kept) {
		used = kept;
		memset(err->message + used - 3, '.', 3);
	}
	if (snprintf(err->message + used, sizeof(err->message) - used, ": %s", cause) < 0)
		err->message[used] = '\0';
}

// Whatever was being opened is not at fault.
static const char *remedy_of_code(int code)
{
	if (code == -EMFILE)
		return "Raise the limit on open files: `ulimit -Hn`, or LimitNOFILE in a service.";
	return code == -ENFILE ? "Raise the host's limit on open files, fs.file-max." : "";
}

int error_set(struct error *err, int code, const char *format, ...)
{
	if (err) {
		FORMAT_INTO(err->message, format);
		append_cause(err, strerror(-code));
		snprintf(err->remedy, sizeof(err->remedy), "%s", remedy_of_code(code));
	}
	return code;
}

int error_say(struct error *err, int code, const char *format, ...)
{
	if (err) {
		FORMAT_INTO(err->message, format);
		err->remedy[0] = '\0';
	}
	return code;
}

int error_wrap(struct error *err, int code, const char *format, ...)
{
	if (err) {
		struct error inner = *err;

		FORMAT_INTO(err->message, format);
		append_cause(err, inner.message);
	}
	return code;
}

int error_remedy(struct error *err, int code, const char *format, ...)
{
	if (err && *remedy_of_code(code))
		snprintf(err->remedy, sizeof(err->remedy), "%s", remedy_of_code(code));
	else if (err)
		FORMAT_INTO(err->remedy, format);
	return code;
}

bool error_is_shortage(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -EAGAIN;
}
