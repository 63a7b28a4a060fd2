#include "os/small_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/numbers.h"
#include "base/scope.h"

int small_file_read(const char *path, char *text, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);

	if (got < 0) {
		text[0] = '\0';
		return -errno;
	}
	if (got && text[got - 1] == '\n')
		got--;
	text[got] = '\0';
	return 0;
}

int64_t small_file_number(const char *path, int64_t fallback)
{
	char text[32];
	char *end;

	if (small_file_read(path, text, sizeof(text)))
		return fallback;
	int64_t number = strtoll(text, &end, 10);

	return end == text ? fallback : number;
}

uint64_t small_file_status_number(int pid, const char *label)
{
	char path[32];
	char text[4096];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	small_file_read(path, text, sizeof(text));
	const char *field = strstr(text, label);

	return field ? strtoull(field + strlen(label), NULL, 10) : 0;
}

uint64_t small_file_peak_rss_bytes(int pid)
{
	return small_file_status_number(pid, "\nVmHWM:") * KIB;
}

uint64_t small_file_rss_bytes(int pid)
{
	return small_file_status_number(pid, "\nVmRSS:") * KIB;
}
