#include "source/off_cpu/cause.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"

// Functions that are further from the leaf are the program's own business.
#define MAX_TELLING_DEPTH 40

const char *cause_name(enum wait_cause cause)
{
	static const char *const names[CAUSE_COUNT] = {
		[CAUSE_LOCK] = "lock",	 [CAUSE_DISK] = "disk",	  [CAUSE_NETWORK] = "network",
		[CAUSE_PIPE] = "pipe",	 [CAUSE_PAGE] = "page",	  [CAUSE_CPU] = "cpu",
		[CAUSE_OTHER] = "other", [CAUSE_SLEEP] = "sleep", [CAUSE_POLL] = "poll",
		[CAUSE_CHILD] = "child",
	};

	return names[cause];
}

static enum wait_cause cause_of_file(const struct wait_context *context)
{
	// An eventfd, a timerfd and their like.
	if (context->filesystem == ANON_INODE_FS_MAGIC)
		return CAUSE_POLL;
	if (S_ISSOCK(context->file_mode))
		return CAUSE_NETWORK;
	if (S_ISFIFO(context->file_mode) || S_ISCHR(context->file_mode))
		return CAUSE_PIPE;
	return context->file_mode ? CAUSE_DISK : CAUSE_OTHER;
}

// Only x86-64 has some of the older calls.
#ifdef SYS_poll
#define OLDER(calls) calls
#else
#define OLDER(calls)
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

// clang-format off
enum wait_cause cause_of_context(const struct wait_context *context)
{
	switch (context->call) {
	case IN_NO_CALL:
		return CAUSE_PAGE;
	case SYS_futex: case SYS_futex_waitv: case SYS_flock: case SYS_fcntl: case SYS_semop:
	case SYS_semtimedop:
		return CAUSE_LOCK;
	OLDER(case SYS_pause:)
	case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_restart_syscall:
		return CAUSE_SLEEP;
	OLDER(case SYS_poll: case SYS_select: case SYS_epoll_wait:)
	case SYS_ppoll: case SYS_pselect6: case SYS_epoll_pwait: case SYS_epoll_pwait2:
	case SYS_accept: case SYS_accept4: case SYS_rt_sigtimedwait: case SYS_rt_sigsuspend:
	case SYS_msgrcv: case SYS_mq_timedreceive: case SYS_io_uring_enter:
		return CAUSE_POLL;
	OLDER(case SYS_vfork:)
	case SYS_wait4: case SYS_waitid: case SYS_clone: case SYS_clone3:
		return CAUSE_CHILD;
	case SYS_connect: case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg: case SYS_sendto:
	case SYS_sendmsg: case SYS_sendmmsg:
		return CAUSE_NETWORK;
	case SYS_mmap: case SYS_munmap: case SYS_mprotect: case SYS_mremap: case SYS_brk:
	case SYS_madvise: case SYS_mlock:
		return CAUSE_PAGE;
	OLDER(case SYS_open: case SYS_stat: case SYS_lstat: case SYS_rename: case SYS_unlink:
	      case SYS_mkdir: case SYS_rmdir:)
	case SYS_fsync: case SYS_fdatasync: case SYS_sync: case SYS_syncfs: case SYS_sync_file_range:
	case SYS_msync: case SYS_fallocate: case SYS_truncate: case SYS_ftruncate: case SYS_openat:
	case SYS_newfstatat: case SYS_statx: case SYS_getdents64: case SYS_renameat2:
	case SYS_unlinkat: case SYS_mkdirat: case SYS_io_getevents: case SYS_copy_file_range:
		return CAUSE_DISK;
	case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2:
	case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
	case SYS_sendfile: case SYS_splice:
		return context->waits_for_io ? CAUSE_DISK : cause_of_file(context);
	default:
		return context->waits_for_io ? CAUSE_DISK : CAUSE_OTHER;
	}
}

// Where several are on one stack, the outermost knows best.
static const struct telling_function {
	enum wait_cause cause;
	const char *pattern;
	const char *file; // may be null
} telling_functions[] = {
#define LOCK(pattern) { CAUSE_LOCK, pattern, NULL }
#define WORK(pattern) { CAUSE_POLL, pattern, NULL }
	// C and C++
	LOCK("*pthread_mutex_*lock*"), LOCK("*pthread_rwlock_*lock*"),
	WORK("*pthread_cond_*wait*"), WORK("std::condition_variable::wait*"),
	WORK("gomp_*barrier_wait*"), { CAUSE_CHILD, "*pthread_*join*", NULL },
	// Rust and Go
	LOCK("*Mutex*::lock_contended"), LOCK("*RwLock*_contended"), LOCK("parking_lot::raw_*lock*_slow"),
	WORK("*::Condvar::wait*"), WORK("std::thread::*park*"),
	LOCK("runtime.lock2"), WORK("runtime.note*sleep*"),
	// Java
	LOCK("ObjectMonitor::[Ee]nter*"), LOCK("java.util.concurrent.locks.*Lock.*[lL]ock*"),
	WORK("java.util.concurrent.locks.*ConditionObject.await*"), WORK("java.lang.Object.wait*"),
	// Python and Ruby
	LOCK("take_gil"), LOCK("Thread::Mutex#lock"), WORK("Thread::*Queue#*"),
	WORK("Thread::ConditionVariable#wait"), { CAUSE_SLEEP, "*[#.]sleep", "" },
	{ CAUSE_CHILD, "Thread#join", NULL }, { CAUSE_CHILD, "Thread#value", NULL },
	{ CAUSE_POLL, "*wait", "*/threading.py" }, { CAUSE_CHILD, "*join", "*/threading.py" },
	{ CAUSE_POLL, "*get", "*/queue.py" }, { CAUSE_POLL, "_worker", "*/futures/thread.py" },
	// PostgreSQL, which waits for its locks as it does for its clients
	LOCK("ProcSleep"), LOCK("LWLockAcquire*"), LOCK("LWLockWaitForVar"), LOCK("s_lock"),
};
// clang-format on

bool cause_is_idle(enum wait_cause cause, bool is_unbroken)
{
	return cause >= CAUSE_SLEEP ||
	       (is_unbroken && cause != CAUSE_DISK && cause != CAUSE_PAGE && cause != CAUSE_CPU);
}

bool path_is_system_library(const char *path)
{
	const char *name = text_basename(path);

	return text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2") ||
	       text_starts_with(name, "libpthread") || text_starts_with(name, "libstdc++") ||
	       text_starts_with(name, "ld-") || text_starts_with(name, "[vdso");
}

struct relabelling {
	struct profile *profile;
	uint8_t *causes; // for each function, its cause plus 1; 0 until it is needed
};

// CAUSE_COUNT if it tells nothing.
static enum wait_cause cause_of_function(const struct relabelling *work, uint32_t index)
{
	const struct profile_function *function = profile_function(work->profile, index);

	for (size_t i = 0; !work->causes[index] && i < ARRAY_LEN(telling_functions); i++) {
		const struct telling_function *known = &telling_functions[i];

		if (!fnmatch(known->pattern, profile_string(work->profile, function->name), 0) &&
		    (!known->file ||
		     !fnmatch(known->file, profile_string(work->profile, function->filename), 0)))
			work->causes[index] = (uint8_t)(known->cause + 1);
	}
	work->causes[index] = work->causes[index] ?: CAUSE_COUNT + 1;
	return work->causes[index] - 1;
}

static enum wait_cause cause_of_stack(const struct relabelling *work, uint32_t stack)
{
	const struct profile *profile = work->profile;
	enum wait_cause cause = CAUSE_COUNT;
	bool is_in_libc = true;
	size_t user_depth = 0;
	size_t depth;
	size_t count;
	AUTO_FREE uint32_t *locations = profile_stack(profile, stack, &depth);

	for (const uint32_t *location = locations; depth--; location++) {
		const struct profile_location *place = &profile->locations.items[*location];

		// What came before a marker was the waker's stack.
		if (place->mapping == NO_MAPPING && depth) {
			cause = CAUSE_COUNT;
			is_in_libc = true;
			user_depth = 0;
		}
		if (place->address >> 63 || ++user_depth > MAX_TELLING_DEPTH)
			continue;
		const char *path =
			place->mapping == NO_MAPPING
				? ""
				: profile_string(profile,
						 profile->mappings.items[place->mapping].path);

		// These interpreters' own frames are hidden, and they wait like this for their one
		// lock.
		if (is_in_libc && cause == CAUSE_POLL &&
		    (!strcmp(path, "[python]") || !strcmp(path, "[ruby]")))
			cause = CAUSE_LOCK;
		is_in_libc &= path_is_system_library(path);
		for (const struct profile_line *line = profile_lines(profile, *location, &count);
		     count--; line++) {
			enum wait_cause told = cause_of_function(work, line->function);

			cause = told == CAUSE_COUNT ? cause : told;
		}
	}
	return cause;
}

static bool relabel(void *context, uint32_t index __attribute__((unused)),
		    struct profile_sample *sample)
{
	const struct relabelling *work = context;
	struct profile *profile = work->profile;
	const char *said = label_text(profile, sample->labels, LABEL_WAIT);

	if (strcmp(said, cause_name(CAUSE_LOCK)) != 0 &&
	    strcmp(said, cause_name(CAUSE_POLL)) != 0 && strcmp(said, cause_name(CAUSE_SLEEP)) != 0)
		return true;
	enum wait_cause cause = cause_of_stack(work, sample->stack);

	if (cause == CAUSE_COUNT)
		return true;
	sample->labels = labels_with(profile, sample->labels, LABEL_WAIT, cause_name(cause));
	sample->labels = labels_with(profile, sample->labels, LABEL_IDLE,
				     cause_is_idle(cause, false) ? IDLE_VALUE : "");
	return true;
}

void causes_relabel(struct profile *profile)
{
	AUTO_FREE uint8_t *causes = mem_alloc(pool_count(&profile->functions), 1);

	profile_change_samples(profile, relabel, &(struct relabelling){ profile, causes });
}
