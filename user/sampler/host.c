#include "sampler/host.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "include/config.h"
#include "include/frame.h"
#include "os/small_file.h"

#define MAX_RATE_SYSCTL "/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_STACK_SYSCTL "/proc/sys/kernel/perf_event_max_stack"
// The kernel's timer for this event never runs faster, whatever the sysctl says.
#define MAX_TIMER_HZ 100000

#define PRIVILEGE_REMEDY                                                                           \
	"Run sonde with sudo, or give it CAP_BPF and CAP_PERFMON to sample, and CAP_SYS_PTRACE, "  \
	"CAP_DAC_READ_SEARCH, CAP_CHECKPOINT_RESTORE and CAP_SYSLOG to read names."

bool host_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[capability / 32].effective >> (capability % 32) & 1);
}

int host_check_privileges(struct error *err)
{
	bool bpf = host_has_capability(CAP_BPF);
	bool perfmon = host_has_capability(CAP_PERFMON);

	if (host_has_capability(CAP_SYS_ADMIN) || (bpf && perfmon))
		return 0;
	error_say(err, -EPERM, "no privileges to sample: this process lacks %s%s%s",
		  bpf ? "" : "CAP_BPF", bpf || perfmon ? "" : " and ",
		  perfmon ? "" : "CAP_PERFMON");
	return error_remedy(err, -EPERM, PRIVILEGE_REMEDY);
}

bool host_explain_lockdown(struct error *err)
{
	char lockdown[128];

	small_file_read("/sys/kernel/security/lockdown", lockdown, sizeof(lockdown));
	if (!strstr(lockdown, "[confidentiality]"))
		return false;
	error_remedy(err, 0,
		     "The kernel is locked down for confidentiality, which forbids profilers. Boot "
		     "it with lockdown=integrity.");
	return true;
}

int host_explain_refusal(struct error *err, int code)
{
	if ((code != -EPERM && code != -EACCES) || host_explain_lockdown(err))
		return code;
	return error_remedy(
		err, code,
		"CAP_BPF and CAP_PERFMON must be held outside any user namespace, and no "
		"seccomp filter may block bpf or perf_event_open. Where "
		"kernel.perf_event_paranoid is above 2, CAP_SYS_ADMIN is needed too.");
}

// Before Linux 5.11 BPF objects count against the limit on locked memory, and a refusal for that
// looks like one for privileges. So this tries a map that is larger than the limit allows.
static bool is_short_of_locked_memory(struct rlimit *limit)
{
	if (getrlimit(RLIMIT_MEMLOCK, limit) || limit->rlim_cur > GIB)
		return false;
	// The kernel checks the sizes after the privileges, and charges the memory last.
	int invalid = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 0, 0, 0, NULL);
	// Such a map is charged in full, though it takes memory only as it fills.
	LIBBPF_OPTS(bpf_map_create_opts, lazy, .map_flags = BPF_F_NO_PREALLOC);
	AUTO_CLOSE int large = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(uint32_t), 64 * KIB,
					      limit->rlim_cur / (64 * KIB) + 1, &lazy);

	return invalid == -EINVAL && large == -EPERM;
}

int host_explain_bpf_refusal(struct error *err, int code)
{
	struct rlimit limit;

	if (code != -EPERM || host_check_privileges(NULL) || !is_short_of_locked_memory(&limit))
		return host_explain_refusal(err, code);
	return error_remedy(
		err, code,
		"This kernel counts BPF maps as locked memory, and the limit on that is "
		"%llu KiB. Give sonde CAP_SYS_RESOURCE, or raise the limit: `ulimit -l "
		"unlimited`, or LimitMEMLOCK=infinity in a service.",
		(unsigned long long)limit.rlim_cur / KIB);
}

// libbpf asks for no limit at all, which takes CAP_SYS_RESOURCE. The hard limit may be enough.
static void raise_locked_memory_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_MEMLOCK, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

int host_check_btf(const char *btf_path, struct error *err)
{
	if (!access(btf_path ? btf_path : KERNEL_BTF, R_OK))
		return 0;
	int code = -errno;

	if (btf_path)
		return error_set(err, code, "read the BTF file %s", btf_path);
	error_set(err, code,
		  "this kernel offers no BTF, the description of its types: " KERNEL_BTF);
	return error_remedy(err, code,
			    "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, or give this "
			    "kernel's BTF with --btf FILE. In a container, mount the host's /sys.");
}

int host_check_proc(struct error *err)
{
	char text[32];
	int ret = small_file_read("/proc/self/stat", text, sizeof(text));

	if (error_is_shortage(ret))
		return error_set(err, ret, "read /proc/self/stat");
	if (strtol(text, NULL, 10) == getpid())
		return 0;
	error_say(err, -ENOENT, "/proc is not mounted, or is that of another pid namespace");
	return error_remedy(err, -ENOENT,
			    "Mount this namespace's own, as `unshare --mount-proc` does.");
}

static int64_t rate_cap(void)
{
	return CLAMP(small_file_number(MAX_RATE_SYSCTL, MAX_TIMER_HZ), 1, MAX_TIMER_HZ);
}

// The kernel shares its cap out among its ticks, and stops a timer that reaches the share.
uint32_t host_highest_sound_rate(void)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	int64_t ticks_hz =
		(int64_t)(NS_PER_SEC / CLAMP(timespec_ns(tick), NS_PER_MS, 10 * NS_PER_MS));
	int64_t cap = rate_cap();
	int64_t share = (cap + ticks_hz - 1) / ticks_hz;

	// A tenth is left for the dither, and for ticks that come late.
	return (uint32_t)MAX((share - 1) * ticks_hz * 9 / 10, MIN(cap, ticks_hz / 20));
}

int host_check_rate(uint32_t frequency_hz, struct error *err)
{
	uint32_t sound_hz = host_highest_sound_rate();
	long long cap = rate_cap();

	if (frequency_hz > sound_hz && frequency_hz <= cap)
		log_warning("%u Hz is so near the kernel's cap of %lld Hz that it may hold back "
			    "samples. Use -F %u or less",
			    frequency_hz, cap, sound_hz);
	if (frequency_hz <= cap)
		return 0;
	error_say(err, -ERANGE, "a rate of %u Hz is above the kernel's cap of %lld Hz",
		  frequency_hz, cap);
	if (frequency_hz > MAX_TIMER_HZ / 2)
		return error_remedy(err, -ERANGE, "Use -F %u or less.", sound_hz);
	return error_remedy(
		err, -ERANGE,
		"Use -F %u or less, or run: sysctl kernel.perf_event_max_sample_rate=%d", sound_hz,
		MAX_TIMER_HZ);
}

int host_check_bpf(struct error *err)
{
	raise_locked_memory_limit();
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (uint32_t)getpagesize(), NULL);

	if (fd >= 0) {
		close(fd);
		return 0;
	}
	if (fd != -EINVAL && fd != -ENOSYS)
		return host_explain_bpf_refusal(err, error_set(err, fd, "create a BPF map"));
	error_say(err, fd, "this kernel has no %s",
		  fd == -ENOSYS ? "bpf system call" : "BPF ring buffer");
	return error_remedy(err, fd, "sonde needs Linux 5.10 or later with CONFIG_BPF_SYSCALL=y.");
}

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) == 1;
}

bool host_has_bpf_loop(void)
{
	return has_helper(BPF_FUNC_loop);
}

bool host_has_task_pt_regs(void)
{
	return has_helper(BPF_FUNC_task_pt_regs);
}

bool host_has_tail_calls(void)
{
	AUTO_CLOSE int map_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, 4, 4, 1, NULL);
	const struct bpf_insn program[] = {
		{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, map_fd },
		{ 0 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", program,
					  ARRAY_LEN(program), NULL);

	return fd >= 0;
}

int host_trace_depth(uint32_t *depth, struct error *err)
{
	char text[32];
	int ret = small_file_read(MAX_STACK_SYSCTL, text, sizeof(text));

	// A sandbox may hide /proc/sys. Creating the maps then fails if the limit is lower.
	if (error_is_shortage(ret))
		return error_set(err, ret, "read " MAX_STACK_SYSCTL);
	*depth = ret ? MAX_KERNEL_FRAMES
		     : (uint32_t)CLAMP(strtol(text, NULL, 10), 1, MAX_KERNEL_FRAMES);
	return 0;
}

int host_pid_namespace(uint32_t *inode, struct error *err)
{
	// A kernel without pid namespaces has no such file.
	struct stat status = { .st_ino = INITIAL_PID_NAMESPACE };

	if (stat("/proc/self/ns/pid", &status) && errno != ENOENT)
		return error_set(err, -errno, "look up /proc/self/ns/pid");
	*inode = (uint32_t)status.st_ino;
	return 0;
}
