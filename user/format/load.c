#include "format/load.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "format/folded.h"
#include "format/gzip.h"
#include "format/otlp.h"
#include "format/perf_script.h"
#include "format/pprof.h"
#include "format/pprof_unpack.h"

#define STEP (256 * KIB)

static int too_large(struct error *err)
{
	return error_say(err, -EFBIG, "it is larger than the limit of %zu MiB",
			 MAX_FILE_SIZE / MIB);
}

static int read_all(int fd, struct buffer *bytes, struct error *err)
{
	struct stat status;

	if (isatty(fd)) {
		error_say(err, -ENOTTY, "it is a terminal");
		return error_remedy(err, -ENOTTY, "Name a file, or pipe a profile in.");
	}
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) &&
	    (uint64_t)status.st_size > MAX_FILE_SIZE)
		return too_large(err);
	while (bytes->count <= MAX_FILE_SIZE) {
		ssize_t got = read(fd, VEC_GROW(bytes, STEP), STEP);

		bytes->count -= STEP - (size_t)MAX(got, 0);
		if (!got)
			return 0;
		if (got < 0 && errno != EINTR)
			return error_say(err, -errno, "%s", strerror(errno));
	}
	return too_large(err);
}

// Every pprof profile holds a zero byte, the length of its empty string. Folded stacks hold none,
// but their names may have other control characters.
static int read_plain(const uint8_t *bytes, size_t size, struct profile **out, struct error *err)
{
	if (size && !memchr(bytes, 0, MIN(size, 4 * KIB)) && perf_script_looks_like(bytes, size))
		return perf_script_read(bytes, size, out, err);
	if (size && pprof_looks_like_text(bytes, size))
		return folded_read(bytes, size, out, err);
	if (size && !memchr(bytes, 0, size) && !folded_read(bytes, size, out, NULL))
		return 0;
	return (otlp_is_request(bytes, size) ? otlp_read : pprof_read)(bytes, size, out, err);
}

static int read_any(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO_BUFFER struct buffer inflated = { 0 };

	if (!gzip_is_compressed(bytes, size))
		return read_plain(bytes, size, out, err);
	int ret = gzip_inflate(bytes, size, MAX_INFLATED_SIZE, &inflated, err);

	return ret ? ret : read_plain(inflated.items, inflated.count, out, err);
}

// Such a file may be far beyond the limit on size, so only its start is asked.
static bool is_perf_data(int fd, const struct buffer *bytes)
{
	char start[8] = "";

	if (bytes->count >= sizeof(start))
		memcpy(start, bytes->items, sizeof(start));
	else if (pread(fd, start, sizeof(start), 0) < 0)
		return false;
	return !memcmp(start, "PERFILE2", sizeof(start));
}

static int explain_perf_data(const char *path, struct error *err)
{
	error_say(err, -ENOEXEC, "it is a perf.data file, which only perf can read");
	if (!strcmp(path, "-"))
		return error_remedy(err, -ENOEXEC, "Pipe it through `perf script -i -`.");
	return error_remedy(err, -ENOEXEC,
			    "Convert it with `perf script -i %s > out.perf`, and give sonde that.",
			    path);
}

static int load(const char *path, bool takes_folded, struct profile **out, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	const char *name = is_stdin ? "standard input" : path;
	AUTO_BUFFER struct buffer bytes = { 0 };
	AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	int ret =
		fd < 0 ? error_say(err, -errno, "%s", strerror(errno)) : read_all(fd, &bytes, err);

	if (!ret)
		ret = (takes_folded ? read_any : pprof_read)(bytes.items, bytes.count, out, err);
	if (ret && takes_folded && fd >= 0 && is_perf_data(fd, &bytes))
		ret = explain_perf_data(path, err);
	if (ret == -EBADMSG && err && !*err->remedy)
		error_remedy(err, ret, "Give a whole pprof file, such as `sonde record` writes%s.",
			     takes_folded ? ", or folded stacks in UTF-8" : "");
	if (ret == -ENOENT || ret == -EISDIR || ret == -EACCES)
		error_remedy(err, ret, "Name a file that you may read, or - for standard input.");
	if (ret == -EFBIG)
		error_remedy(err, ret, "Take a shorter or narrower profile.");
	return ret ? error_wrap(err, ret, "cannot read %s", name) : 0;
}

int profile_load(const char *path, struct profile **out, struct error *err)
{
	return load(path, false, out, err);
}

int profile_load_any(const char *path, struct profile **out, struct error *err)
{
	return load(path, true, out, err);
}
