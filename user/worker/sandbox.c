#include "worker/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/file_pages.h"
#include "os/small_file.h"
#include "worker/channel.h"

#define NOBODY 65534

static const int allowed_calls[] = {
	SCMP_SYS(read),		 SCMP_SYS(pread64),	 SCMP_SYS(lseek),
	SCMP_SYS(write),	 SCMP_SYS(writev),	 SCMP_SYS(close),
	SCMP_SYS(dup),		 SCMP_SYS(fstat),	 SCMP_SYS(newfstatat),
	SCMP_SYS(sendmsg),	 SCMP_SYS(recvmsg),	 SCMP_SYS(poll),
	SCMP_SYS(ppoll),	 SCMP_SYS(brk),		 SCMP_SYS(mmap),
	SCMP_SYS(munmap),	 SCMP_SYS(mremap),	 SCMP_SYS(mprotect),
	SCMP_SYS(madvise),	 SCMP_SYS(futex),	 SCMP_SYS(getrandom),
	SCMP_SYS(clock_gettime), SCMP_SYS(getpid),	 SCMP_SYS(gettid),
	SCMP_SYS(rt_sigaction),	 SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(sigaltstack),	 SCMP_SYS(sysinfo),	 SCMP_SYS(restart_syscall),
	SCMP_SYS(exit),		 SCMP_SYS(exit_group),
};

// The others could aim signals at other processes, or take leases that stall them.
static const int allowed_fcntls[] = { F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC };

static int close_inherited_fds(void)
{
	if (!syscall(SYS_close_range, WORKER_SOCKET_FD + 1, ~0U, 0))
		return 0;
	// The seccomp filters of older container engines refuse that call.
	int code = -errno;
	char status[1024] = "";

	small_file_read("/proc/self/status", status, sizeof(status));
	const char *table_size = strstr(status, "\nFDSize:");

	if (!table_size)
		return code;
	for (long fd = strtol(strchr(table_size, ':') + 1, NULL, 10); --fd > WORKER_SOCKET_FD;)
		close((int)fd);
	return 0;
}

static int set_limits(size_t memory_limit)
{
	struct rlimit none = { 0, 0 };
	struct rlimit heap;

	if (getrlimit(RLIMIT_DATA, &heap))
		return -errno;
	mem_keep_heap_small();
	if (CAN_CAP_HEAP)
		heap.rlim_cur = heap.rlim_max = MIN(heap.rlim_max, memory_limit);
	if (setrlimit(RLIMIT_DATA, &heap) || setrlimit(RLIMIT_CORE, &none))
		return -errno;

	// If the host runs out of memory, the kernel should pick a worker first.
	AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (score >= 0)
		(void)!write(score, "1000", 4);
	return file_pages_limit(CLAMP(memory_limit / 16, 2 * MIB, 8 * MIB));
}

// Each line of the file is a range: its first id, the same outside the namespace, and its length.
static bool lacks_nobody(const char *map_path)
{
	char text[4096];

	if (small_file_read(map_path, text, sizeof(text)))
		return false;
	for (char *lines = text, *line; (line = strsep(&lines, "\n"));) {
		uint64_t range[3];

		for (size_t i = 0; i < ARRAY_LEN(range); i++)
			range[i] = strtoull(line, &line, 10);
		if (range[0] <= NOBODY && NOBODY - range[0] < range[2])
			return false;
	}
	return true;
}

int sandbox_check_user(struct error *err)
{
	// Without CAP_KILL, root could not end a worker that has become another user.
	const uint32_t needed = 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_KILL;
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const char *remedy;
	char groups[8];

	if (geteuid() != 0)
		return 0;
	small_file_read("/proc/self/setgroups", groups, sizeof(groups));
	if (!syscall(SYS_capget, &header, held) && (held[0].effective & needed) != needed)
		remedy = "Give sonde CAP_SETUID, CAP_SETGID and CAP_KILL, or run it as another "
			 "user.";
	else if (!strcmp(groups, "deny") || lacks_nobody("/proc/self/uid_map") ||
		 lacks_nobody("/proc/self/gid_map"))
		remedy = "Map user and group 65534 into sonde's user namespace, and allow "
			 "setgroups.";
	else
		return 0;
	error_say(err, -EPERM, "the workers that parse binaries keep user id 0");
	return error_remedy(err, -EPERM, "%s", remedy);
}

void sandbox_warn_of_root(void)
{
	static atomic_flag has_checked = ATOMIC_FLAG_INIT;
	struct error err = { 0 };

	if (!atomic_flag_test_and_set(&has_checked) && sandbox_check_user(&err))
		log_warning("%s. %s", err.message, err.remedy);
}

static int drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	// The parent makes the same check, and warns. So any other failure must end the worker.
	if (geteuid() == 0 && !sandbox_check_user(NULL) &&
	    (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
	     setresuid(NOBODY, NOBODY, NOBODY)))
		return -errno;
	if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		return -errno;
	return 0;
}

static int restrict_system_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int ret = filter ? 0 : -ENOSYS;

	for (size_t i = 0; !ret && i < ARRAY_LEN(allowed_calls); i++)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	for (size_t i = 0; !ret && i < ARRAY_LEN(allowed_fcntls); i++)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				       SCMP_A1(SCMP_CMP_EQ, (scmp_datum_t)allowed_fcntls[i], 0));
	if (!ret)
		ret = seccomp_load(filter);
	seccomp_release(filter);
	return ret;
}

int sandbox_enter(size_t memory_limit, struct error *err)
{
	prctl(PR_SET_NAME, "sonde-worker");
	int ret = close_inherited_fds();

	if (ret)
		return error_set(err, ret, "close the files that a worker inherited");
	ret = chdir("/") ? -errno : set_limits(memory_limit);
	if (ret)
		return error_set(err, ret, "set a worker's limits");
	ret = drop_privileges();
	if (ret)
		return error_set(err, ret, "drop a worker's privileges");
	ret = restrict_system_calls();
	return ret ? error_set(err, ret, "give a worker its seccomp filter") : 0;
}
