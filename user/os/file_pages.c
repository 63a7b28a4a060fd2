#include "os/file_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/numbers.h"

// The kernel rounds this up to its tick.
#define CHECK_INTERVAL_US 1000

// The handler reads these, so a mapping's start is set last and cleared first.
static struct {
	_Atomic(const void *) start;
	atomic_size_t size;
} mappings[64];

static int statm_fd = -1;
static size_t max_pages;
static size_t untracked_pages; // such as the program's own code

// The third number of /proc/PID/statm, by only such calls as a handler may make.
static size_t count_file_pages(void)
{
	char text[128];
	ssize_t size = pread(statm_fd, text, sizeof(text), 0);
	size_t count = 0;

	for (ssize_t i = 0, field = 0; i < size && field < 3; i++) {
		if (text[i] == ' ')
			field++;
		else if (field == 2)
			count = count * 10 + (size_t)(text[i] - '0');
	}
	return count;
}

void file_pages_drop(void)
{
	for (size_t i = 0; i < ARRAY_LEN(mappings); i++) {
		if (mappings[i].start)
			madvise((void *)mappings[i].start, mappings[i].size, MADV_DONTNEED);
	}
	untracked_pages = count_file_pages();
}

static void on_timer(int signal_number)
{
	int saved_errno = errno;

	(void)signal_number;
	if (count_file_pages() > untracked_pages + max_pages)
		file_pages_drop();
	errno = saved_errno;
}

int file_pages_limit(size_t max_bytes)
{
	const struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };
	const struct itimerval timer = { { 0, CHECK_INTERVAL_US }, { 0, CHECK_INTERVAL_US } };

	statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (statm_fd < 0)
		return -errno;
	max_pages = max_bytes / (size_t)getpagesize();
	untracked_pages = count_file_pages();
	return sigaction(SIGPROF, &action, NULL) || setitimer(ITIMER_PROF, &timer, NULL) ? -errno
											 : 0;
}

void file_pages_track(const void *start, size_t size)
{
	for (size_t i = 0; statm_fd >= 0 && i < ARRAY_LEN(mappings); i++) {
		if (!mappings[i].start) {
			mappings[i].size = size;
			mappings[i].start = start;
			return;
		}
	}
}

void file_pages_untrack(const void *start)
{
	for (size_t i = 0; start && i < ARRAY_LEN(mappings); i++) {
		if (mappings[i].start == start)
			mappings[i].start = NULL;
	}
}
