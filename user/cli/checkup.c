#include "cli/checkup.h"

#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/hierarchy.h"
#include "os/small_file.h"
#include "sampler/host.h"
#include "source/events.h"
#include "worker/sandbox.h"

// What `record` asks for by default.
#define USUAL_RATE_HZ 999

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING,
	VERDICT_FAILURE,
};

static bool say(enum verdict verdict, const char *subject, const struct error *finding)
{
	static const char *const words[] = { "ok", "warning", "FAILED" };
	AUTO_FREE char *message = text_printable(finding->message);
	AUTO_FREE char *remedy = text_printable(finding->remedy);

	printf("%-8s %-11s %s\n", words[verdict], subject, message);
	if (verdict != VERDICT_OK && *remedy)
		printf("%21s%s\n", "", remedy);
	return verdict != VERDICT_FAILURE;
}

// `err` describes a failure if there was one.
static bool judge(int code, const char *subject, struct error *err, const char *otherwise)
{
	if (!code)
		error_say(err, 0, "%s", otherwise);
	return say(code ? VERDICT_FAILURE : VERDICT_OK, subject, err);
}

static bool check_kernel(bool has_privileges)
{
	struct utsname host = { 0 };
	struct error err = { 0 };

	uname(&host);
	AUTO_FREE char *name = mem_printf("Linux %s on %s", host.release, host.machine);

	return judge(has_privileges ? host_check_bpf(&err) : 0, "kernel", &err, name);
}

static void check_naming_privileges(void)
{
	static const struct {
		unsigned number;
		const char *name;
		const char *loss;
	} wanted[] = {
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "other users' processes get no stacks" },
		{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "other users' files cannot be read" },
		{ CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE",
		  "deleted libraries cannot be read" },
		{ CAP_SYSLOG, "CAP_SYSLOG", "kernel frames get no names" },
	};

	for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
		struct error err = { 0 };

		if (host_has_capability(wanted[i].number))
			continue;
		error_say(&err, 0, "without %s, %s", wanted[i].name, wanted[i].loss);
		error_remedy(&err, 0, "Run sonde with sudo, or give it %s.", wanted[i].name);
		say(VERDICT_WARNING, "privileges", &err);
	}
}

static void check_workers(void)
{
	struct error err = { 0 };

	if (sandbox_check_user(&err))
		say(VERDICT_WARNING, "privileges", &err);
}

static bool check_lockdown(void)
{
	struct error err = { .message = "the kernel forbids reading its memory" };

	return judge(host_explain_lockdown(&err), "lockdown", &err, "does not hinder profilers");
}

static void check_sysctl(const char *name, bool (*is_fine)(int64_t value), const char *loss,
			 int better)
{
	AUTO_FREE char *path = mem_printf("/proc/sys/kernel/%s", name);
	int64_t value = small_file_number(path, INT64_MIN);
	struct error err = { 0 };
	bool fine = value == INT64_MIN || is_fine(value);

	if (value == INT64_MIN)
		error_say(&err, 0, "kernel.%s cannot be read", name);
	else
		error_say(&err, 0, "kernel.%s is %lld%s%s", name, (long long)value,
			  fine ? "" : ": ", fine ? "" : loss);
	error_remedy(&err, 0, "Run: sysctl kernel.%s=%d", name, better);
	say(fine ? VERDICT_OK : VERDICT_WARNING, "sysctl", &err);
}

static bool paranoia_is_fine(int64_t value)
{
	return value <= 2 || host_has_capability(CAP_SYS_ADMIN);
}

static bool restriction_is_fine(int64_t value)
{
	return value < 2;
}

static bool rate_is_fine(__attribute__((unused)) int64_t value)
{
	return host_highest_sound_rate() >= USUAL_RATE_HZ;
}

static bool depth_is_fine(int64_t value)
{
	return value >= MAX_KERNEL_FRAMES;
}

static void check_sysctls(void)
{
	check_sysctl("perf_event_paranoid", paranoia_is_fine, "perf events may need CAP_SYS_ADMIN",
		     2);
	check_sysctl("kptr_restrict", restriction_is_fine, "kernel frames get no names", 1);
	check_sysctl("perf_event_max_sample_rate", rate_is_fine, "rates are held low", 100000);
	check_sysctl("perf_event_max_stack", depth_is_fine, "deep kernel stacks are truncated",
		     MAX_KERNEL_FRAMES);
}

static void check_cgroups(void)
{
	AUTO(hierarchies_close) struct hierarchies all;
	struct error err = { 0 };

	hierarchies_open(&all);
	if (hierarchies_check(&all, &err)) {
		say(VERDICT_WARNING, "cgroups", &err);
		return;
	}
	const struct hierarchy *v2 = hierarchies_by_id(&all, 0);
	const struct hierarchy *v1 = hierarchies_by_controller(&all, "cpu");
	bool has_v2 = v2 && v2->fd >= 0;
	bool has_v1 = v1 && v1->fd >= 0;

	if (has_v1 && has_v2)
		error_say(&err, 0, "hybrid: version 2 at %s, and version 1 at %s", v2->mount_point,
			  v1->mount_point);
	else if (has_v1 || has_v2)
		error_say(&err, 0, "version %d at %s", has_v2 ? 2 : 1,
			  (has_v2 ? v2 : v1)->mount_point);
	else
		error_say(&err, 0, "none is mounted, so --cgroup and --container cannot work");
	error_remedy(&err, 0, "Mount the host's /sys/fs/cgroup, and share its cgroup namespace.");
	say(has_v1 || has_v2 ? VERDICT_OK : VERDICT_WARNING, "cgroups", &err);
}

// The last word is the kernel's: this loads the programs and starts the timers, with no target.
static bool check_sampling(const char *btf_path)
{
	struct sampler_options options = {
		.frequency_hz = 1, .filter_pids = true, .btf_path = btf_path, .source_count = 1
	};
	const struct source_ops *ops = event_kinds[0].sources[0];
	struct source_host host = { 0 };
	void *source = NULL;
	struct error err = { 0 };
	const char *why;

	options.unwind_mode = sampler_choose_mode(&options, &why);
	error_say(&err, 0, "%s: %s", unwind_mode_name(options.unwind_mode),
		  why ? why : "stacks are walked in the kernel, by unwind tables");
	say(why ? VERDICT_WARNING : VERDICT_OK, "unwinding", &err);
	int ret = sampler_create(&options, (struct sample_sink){ 0 }, &host.sampler, &err);

	if (!ret && !(ret = ops->create(&host, DEFAULT_EVENT, &source, &err)) &&
	    !(ret = sampler_attach(host.sampler, &err)))
		ret = ops->start(source, 0, &err);
	if (source)
		ops->destroy(source);
	sampler_destroy(host.sampler);
	return judge(ret, "sampling", &err, "the BPF programs load, and the timers start");
}

bool checkup_host(const char *btf_path)
{
	struct error privileges = { 0 };
	struct error btf = { 0 };
	int lacks_privileges = host_check_privileges(&privileges);
	bool is_fit = check_kernel(!lacks_privileges);

	is_fit &= judge(host_check_btf(btf_path, &btf), "BTF", &btf,
			btf_path ? btf_path : "the kernel has its own");
	is_fit &= judge(lacks_privileges, "privileges", &privileges, "enough to sample");
	if (!lacks_privileges) {
		check_naming_privileges();
		check_workers();
	}
	is_fit &= check_lockdown();
	check_sysctls();
	check_cgroups();
	return is_fit && check_sampling(btf_path);
}
