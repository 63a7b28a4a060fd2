#include "http/secret_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

#define MAX_SIZE (16 * KIB)
// Hiding a tenant called "1" would only garble the message.
#define SHORTEST_SECRET 4
#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NAME_CHARACTERS                                                                            \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.!#$%&'*+^`|~"

// A pipe gives its text in as many pieces as it was written in.
static ssize_t read_to_end(int fd, char *text, size_t room)
{
	size_t size = 0;
	ssize_t got = 0;

	while (size < room && (got = read(fd, text + size, room - size)) > 0)
		size += (size_t)got;
	return got < 0 ? got : (ssize_t)size;
}

static int read_text(const char *path, char **out, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO_FREE char *text = mem_alloc(MAX_SIZE + 2, 1);
	ssize_t size = fd < 0 ? -1 : read_to_end(fd, text, MAX_SIZE + 1);

	// What was given for a path may be the credential itself.
	if (size < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
		return error_remedy(err, error_say(err, -ENOENT, "there is no such file"),
				    "Give the path of a file, and not what belongs in it.");
	if (size < 0)
		return error_remedy(err, error_set(err, -errno, "cannot read %s", path),
				    "Name a file that sonde may read.");
	if ((size_t)size > MAX_SIZE || strlen(text) != (size_t)size) {
		error_say(err, -EINVAL, "%s is not a short text", path);
		return error_remedy(err, -EINVAL, "Save it as UTF-8, in at most %zu KiB.",
				    MAX_SIZE / KIB);
	}
	*out = mem_strdup(text + (text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0));
	return 0;
}

static char *trim(char *text)
{
	for (char *end = strchr(text, '\0'); end > text && strchr(SPACE, end[-1]);)
		*--end = '\0';
	return text + strspn(text, SPACE);
}

static bool has_control(const char *text)
{
	while (*text == '\t' || (unsigned char)*text >= ' ')
		text++;
	return *text;
}

int secret_read_token(const char *path, char **out, struct error *err)
{
	AUTO_FREE char *text = NULL;
	int ret = read_text(path, &text, err);

	if (!text)
		return ret;
	const char *token = trim(text);

	if (!*token || strpbrk(token, SPACE) || has_control(token)) {
		error_say(err, -EINVAL, "%s does not hold one word", path);
		return error_remedy(err, -EINVAL,
				    "Put the token alone in it, as `openssl rand -hex 32` prints.");
	}
	*out = mem_strdup(token);
	return 0;
}

static bool is_header(const char *line)
{
	size_t length = strspn(line, NAME_CHARACTERS);

	return length && line[length] == ':' && line[length + 1] && !has_control(line);
}

bool header_lines_add(struct header_lines *lines, const char *name, const char *value)
{
	AUTO_FREE char *line = mem_printf("%s: %s", name, value);

	if (!*value || strchr(name, ':') || !is_header(line))
		return false;
	VEC_PUSH(lines, TAKE(line));
	return true;
}

int secret_read_headers(const char *path, struct header_lines *out, struct error *err)
{
	AUTO(header_lines_free) struct header_lines lines = { 0 };
	AUTO_FREE char *text = NULL;
	int ret = read_text(path, &text, err);
	int number = 0;

	for (char *rest = text, *line; !ret && (line = strsep(&rest, "\n"));) {
		number++;
		line = trim(line);
		if (!*line || *line == '#')
			continue;
		if (!is_header(line)) {
			error_say(err, -EINVAL, "line %d of %s is no header", number, path);
			return error_remedy(err, -EINVAL,
					    "Write each as in `X-Scope-OrgID: tenant`.");
		}
		VEC_PUSH(&lines, mem_strdup(line));
	}
	if (ret)
		return ret;
	if (!lines.count)
		return error_remedy(err, error_say(err, -EINVAL, "%s has no header", path),
				    "Write each as in `X-Scope-OrgID: tenant`.");
	struct header_lines old = *out;

	*out = lines;
	lines = old;
	return 0;
}

void header_lines_free(struct header_lines *lines)
{
	VEC_FOREACH(line, lines)
		free(*line);
	VEC_FREE(lines);
}

void header_lines_hide(const struct header_lines *lines, char *text)
{
	VEC_FOREACH(line, lines) {
		const char *word = strchr(*line, ':') + 1;

		for (size_t length; *(word += strspn(word, SPACE)); word += length) {
			length = strcspn(word, SPACE);
			if (length < SHORTEST_SECRET)
				continue;
			for (char *at = text; (at = memmem(at, strlen(at), word, length));
			     at += length)
				memset(at, '*', length);
		}
	}
}

void secret_warn_if_public(const char *path)
{
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) && (status.st_mode & S_IROTH))
		log_warning("every user may read %s. `chmod 600` keeps it to its owner.", path);
}
