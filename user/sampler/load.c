#include "sampler/load.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "include/rules.h"
#include "os/address_bits.h"
#include "os/small_file.h"
#include "sampler/host.h"

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	AUTO_FREE char *text = NULL;
	char *rest;

	if (level == LIBBPF_DEBUG || !log_is_verbose() || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_debug("%s", line);
	return 0;
}

static void size_maps(struct sonde_bpf *bpf, const struct sampler_options *options,
		      uint32_t possible_cpus)
{
	const struct map_sizes *sizes = &options->sizes;
	const struct sampler_config *config = &bpf->rodata->config;
	const struct {
		struct bpf_map *map;
		size_t entries;
	} maps[] = {
		{ bpf->maps.counts_0, sizes->counts },
		{ bpf->maps.counts_1, sizes->counts },
		{ bpf->maps.chunks_0, sizes->chunks },
		{ bpf->maps.chunks_1, sizes->chunks },
		{ bpf->maps.traces_0, sizes->traces },
		{ bpf->maps.traces_1, sizes->traces },
		{ bpf->maps.processes, sizes->processes },
		{ bpf->maps.table_slots, sizes->mappings + 1 },
		{ bpf->maps.pages, sizes->pages },
		{ bpf->maps.rules, sizes->rules },
		{ bpf->maps.row_blocks, sizes->row_bytes / sizeof(struct row_block) },
		{ bpf->maps.ring, sizes->ring_bytes },
		{ bpf->maps.target_pids, config->filter_pids ? MAX_PIDS / 64 : 1 },
		{ bpf->maps.target_cgroups, config->filter_cgroups ? MAX_TARGET_CGROUPS : 1 },
		{ bpf->maps.sleepers, config->off_cpu ? MAX_SLEEPERS : 1 },
		{ bpf->maps.target_cpus, config->filter_cpus ? possible_cpus : 1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(maps); i++)
		bpf_map__set_max_entries(maps[i].map, (__u32)maps[i].entries);
	bpf_map__set_value_size(bpf->maps.traces_0, config->trace_depth * sizeof(__u64));
	bpf_map__set_value_size(bpf->maps.traces_1, config->trace_depth * sizeof(__u64));
}

static void choose_programs(struct sonde_bpf *bpf)
{
	const struct sampler_config *config = &bpf->rodata->config;
	bool walks = config->unwind_mode == UNWIND_AUTO;

	bpf_program__set_autoload(bpf->progs.sample_and_walk, !config->off_cpu && walks);
	bpf_program__set_autoload(bpf->progs.sample_plain, !config->off_cpu && !walks);
	bpf_program__set_autoload(bpf->progs.switch_and_walk, config->off_cpu && walks);
	bpf_program__set_autoload(bpf->progs.switch_plain, config->off_cpu && !walks);
	bpf_program__set_autoload(bpf->progs.return_and_walk, config->off_cpu && walks);
	bpf_program__set_autoload(bpf->progs.return_plain, config->off_cpu && !walks);
	bpf_program__set_autoload(bpf->progs.list_sleepers, config->off_cpu);
	bpf_program__set_autoload(bpf->progs.inherit_target, config->filter_pids);
	bpf_program__set_autoload(bpf->progs.start_at_exec, config->filter_pids);
}

static int explain_failure(int code, const struct sampler_options *options, struct error *err)
{
	// libbpf gives this for whatever kept it from the kernel's types.
	if (code == -ESRCH && !options->btf_path) {
		error_say(err, code, "cannot read the kernel's BTF, /sys/kernel/btf/vmlinux");
		return error_remedy(err, code, "Check the limits on open files and on memory.");
	}
	if (error_is_shortage(code) && code != -ENOMEM)
		return error_set(err, code, "load sonde's BPF program");
	error_set(err, code, "the kernel refused sonde's BPF program");
	if (host_explain_lockdown(err))
		return code;
	if (code == -EPERM)
		return host_explain_bpf_refusal(err, code);
	if (code == -ENOMEM)
		return error_remedy(err, code, "Lower -F, or allow sonde more memory.");
	if (options->btf_path)
		return error_remedy(err, code, "Check that %s is this kernel's BTF.%s",
				    options->btf_path,
				    log_is_verbose() ? "" : " -v shows the verifier's log.");
	return error_remedy(
		err, code, "%s Please report it, with the output of `uname -a`.%s",
		log_is_verbose() ? "The verifier's log is above." : "-v shows the verifier's log.",
		options->unwind_mode == UNWIND_AUTO ? " --unwind copy may still work." : "");
}

int load_programs(const struct sampler_options *options, const struct sampler_plan *plan,
		  uint64_t seed, struct sonde_bpf **out, struct error *err)
{
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = options->btf_path);
	uint32_t pid_namespace = 0;
	int ret = host_pid_namespace(&pid_namespace, err);

	if (ret)
		return ret;
	libbpf_set_print(print_libbpf);
	struct sonde_bpf *bpf = sonde_bpf__open_opts(&open_options);

	if (!bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	bpf->rodata->config = (struct sampler_config){
		.period_ns = plan->period_ns,
		.hash_seed = seed,
		.ring_bytes = options->sizes.ring_bytes,
		.kernel_stack_bytes = MAX(16 * KIB, (size_t)getpagesize()),
		.user_address_mask = user_address_mask(),
		.pid_namespace = pid_namespace,
		.trace_depth = plan->trace_depth,
		.unwind_mode = options->unwind_mode,
		.filter_pids = options->filter_pids,
		.filter_cgroups = options->filter_cgroups,
		.user_only = options->user_only,
		.keep_threads = options->keep_threads,
		.has_cgroup_v1 = options->has_cgroup_v1,
		.has_task_pt_regs = host_has_task_pt_regs(),
		.off_cpu = options->off_cpu,
		.filter_cpus =
			options->off_cpu && cpu_set_count(&options->cpus) < plan->possible_cpus,
	};
	size_maps(bpf, options, plan->possible_cpus);
	choose_programs(bpf);
	ret = sonde_bpf__load(bpf);
	if (ret) {
		sonde_bpf__destroy(bpf);
		return explain_failure(ret, options, err);
	}
	*out = bpf;
	return 0;
}

int load_sampling_program_fd(const struct sonde_bpf *bpf)
{
	bool walks = bpf->rodata->config.unwind_mode == UNWIND_AUTO;

	return bpf_program__fd(walks ? bpf->progs.sample_and_walk : bpf->progs.sample_plain);
}

// Older kernels leave a ring's pages and a hash map's overhead out of this figure.
static int add_map_bytes(const struct bpf_map *map, uint64_t *sum, struct error *err)
{
	AUTO_FREE char *path = mem_printf("/proc/self/fdinfo/%d", bpf_map__fd(map));
	char text[1024];
	int ret = small_file_read(path, text, sizeof(text));

	if (ret)
		return error_set(err, ret, "read %s", path);
	const char *field = strstr(text, "memlock:");
	uint64_t bytes = field ? strtoull(field + strlen("memlock:"), NULL, 10) : 0;

	*sum += bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF ? MAX(bytes, bpf_map__max_entries(map))
							   : bytes;
	return 0;
}

int load_map_bytes(const struct sonde_bpf *bpf, uint64_t *bytes, struct error *err)
{
	struct bpf_map *map;
	int ret = 0;

	*bytes = 0;
	bpf_object__for_each_map(map, bpf->obj) ret = ret ?: add_map_bytes(map, bytes, err);
	return ret;
}
