#include "base/timed_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/thread.h"

// Keeps a dead filesystem from using up the host's threads.
#define MAX_THREADS 32
static atomic_int thread_count;

struct reader_thread {
	sem_t asked;
	sem_t answered;
	atomic_int owners;
	atomic_bool is_dismissed;
	// The thread's from the question to the answer.
	char *path;
	uint64_t offset;
	struct buffer bytes;
	ssize_t result;
};

static void release(struct reader_thread *thread)
{
	if (atomic_fetch_sub(&thread->owners, 1) > 1)
		return;
	free(thread->path);
	VEC_FREE(&thread->bytes);
	free(thread);
	atomic_fetch_sub(&thread_count, 1);
}

static ssize_t read_now(const struct reader_thread *thread)
{
	AUTO_CLOSE int fd = open(thread->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t got =
		fd < 0 ? -1
		       : pread(fd, thread->bytes.items, thread->bytes.count, (off_t)thread->offset);

	return got < 0 ? -errno : got;
}

static void *serve(void *argument)
{
	struct reader_thread *thread = argument;

	for (;;) {
		while (sem_wait(&thread->asked))
			continue;
		if (thread->is_dismissed)
			break;
		thread->result = read_now(thread);
		sem_post(&thread->answered);
	}
	release(thread);
	return NULL;
}

static int start(struct timed_reader *reader)
{
	pthread_t id;

	if (thread_count >= MAX_THREADS)
		return -ETIMEDOUT;
	struct reader_thread *thread = NEW(struct reader_thread);

	atomic_fetch_add(&thread_count, 1);
	sem_init(&thread->asked, 0, 0);
	sem_init(&thread->answered, 0, 0);
	thread->owners = 2;
	int ret = thread_start(&id, serve, thread);

	if (ret) {
		thread->owners = 1;
		release(thread);
		return ret;
	}
	pthread_detach(id);
	reader->thread = thread;
	return 0;
}

void timed_reader_free(struct timed_reader *reader)
{
	struct reader_thread *thread = TAKE(reader->thread);

	if (!thread)
		return;
	thread->is_dismissed = true;
	sem_post(&thread->asked);
	release(thread);
}

ssize_t timed_reader_read(struct timed_reader *reader, const struct timed_read *read, void *to)
{
	struct timespec deadline = ns_timespec(clock_ns(CLOCK_REALTIME) + read->timeout_ns);
	int ret = reader->thread ? 0 : start(reader);
	struct reader_thread *thread = reader->thread;

	if (!thread)
		return ret;
	free(thread->path);
	thread->path = mem_strdup(read->path);
	thread->offset = read->offset;
	thread->bytes.count = 0;
	VEC_GROW(&thread->bytes, read->size);
	sem_post(&thread->asked);
	while ((ret = sem_timedwait(&thread->answered, &deadline)) && errno == EINTR)
		continue;
	if (ret) {
		timed_reader_free(reader);
		return -ETIMEDOUT;
	}
	if (thread->result > 0)
		memcpy(to, thread->bytes.items, (size_t)thread->result);
	return thread->result;
}
