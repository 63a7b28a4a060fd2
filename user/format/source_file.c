#include "format/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/print.h"

#define MAX_SOURCE_SIZE (64 * MIB)
#define TAB_COLUMNS 4

// The kernel's own files, which may block or act when they are read, have no size.
static bool is_stored(const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_size > 0 &&
	       (uint64_t)status->st_size <= MAX_SOURCE_SIZE;
}

static void split_lines(struct source_file *file)
{
	buffer_put_string(&file->bytes, "");
	for (char *line = (char *)file->bytes.items; *line;) {
		char *end = strchrnul(line, '\n');

		VEC_PUSH(&file->lines, line);
		if (end > line && end[-1] == '\r')
			end[-1] = '\0';
		line = *end ? end + 1 : end;
		*end = '\0';
	}
}

static bool try_path(struct source_file *file, const char *path)
{
	struct stat status;

	// Merely opening a device can have an effect.
	if (stat(path, &status) || !is_stored(&status))
		return false;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || fstat(fd, &status) || !is_stored(&status))
		return false;
	size_t size = (size_t)status.st_size;

	file->bytes.count = 0;
	if (read(fd, VEC_GROW(&file->bytes, size), size) != status.st_size ||
	    memchr(file->bytes.items, 0, size))
		return false;
	file->path = text_printable(path);
	file->modified_ns = (int64_t)timespec_ns(status.st_mtim);
	file->is_public = status.st_mode & S_IROTH;
	split_lines(file);
	return true;
}

static bool try_endings(struct source_file *file, const char *path, const char *dir)
{
	for (const char *ending = path; *ending; ending = strchrnul(ending, '/')) {
		ending += strspn(ending, "/");
		AUTO_FREE char *candidate = mem_printf("%s/%s", dir, ending);

		if (try_path(file, candidate))
			return true;
	}
	return false;
}

bool source_file_find(struct source_file *file, const char *path, const char *const *dirs,
		      size_t dir_count)
{
	if (strlen(path) >= PATH_MAX)
		return false;
	for (size_t i = 0; i < dir_count; i++) {
		if (try_endings(file, path, dirs[i]))
			return true;
	}
	return try_path(file, path) || try_endings(file, path, ".");
}

bool source_file_is_newer(const struct source_file *file, int64_t time_ns, int64_t duration_ns)
{
	return time_ns > 0 && (double)file->modified_ns > (double)time_ns + (double)duration_ns;
}

char *source_file_line(const struct source_file *file, uint64_t number)
{
	const char *line =
		number && number <= file->lines.count ? file->lines.items[number - 1] : "";
	AUTO_BUFFER struct buffer spaced = { 0 };

	for (; *line; line++) {
		if (*line == '\t')
			print_format(&spaced, "%*s",
				     TAB_COLUMNS - (int)(spaced.count % TAB_COLUMNS), "");
		else
			buffer_put(&spaced, line, 1);
	}
	buffer_put_string(&spaced, "");
	return text_printable((const char *)spaced.items);
}

void source_file_free(struct source_file *file)
{
	free(TAKE(file->path));
	VEC_FREE(&file->bytes);
	VEC_FREE(&file->lines);
}
