#include "sampler/load.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "include/name_patterns.h"
#include "os/small_file.h"
#include "sampler/btf_excerpt.h"
#include "sampler/host.h"
#include "sampler/late_load.h"

// The verifier's log, with its statistics.
#define VERBOSE_LOG_LEVEL (1 | 4)

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	AUTO_FREE char *text = NULL;
	char *rest;

	if (!log_is_verbose() || vasprintf(&text, format, arguments) < 0)
		return 0;
	if (level != LIBBPF_DEBUG) {
		for (char *line = strtok_r(text, "\n", &rest); line;
		     line = strtok_r(NULL, "\n", &rest))
			log_debug("%s", line);
	} else if ((rest = strstr(text, "\nprocessed ")) && strtok_r(text, "'", &(char *){ 0 })) {
		// This is the log of a program that passed: "prog 'NAME': ... processed N insns".
		const char *name = text + strlen(text) + 1;

		log_debug("loaded BPF program %.*s: %lu instructions verified",
			  (int)strcspn(name, "'"), name,
			  strtoul(rest + strlen("\nprocessed "), NULL, 10));
	}
	return 0;
}

void load_set_up_logging(void)
{
	libbpf_set_print(print_libbpf);
}

struct bpf_map *load_find_map(const struct loaded_objects *objects, const char *name)
{
	struct bpf_map *map = NULL;

	for (size_t i = 0; i < objects->count && !map; i++)
		map = bpf_object__find_map_by_name(*objects->skeletons[i]->obj, name);
	return map;
}

// The map of an earlier object that this one stands for, or NULL.
static struct bpf_map *find_shared(const struct loaded_objects *objects, const struct bpf_map *map)
{
	bool is_own = bpf_map__is_internal(map) ||
		      bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ||
		      bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY;

	return is_own ? NULL : load_find_map(objects, bpf_map__name(map));
}

static void size_map(struct bpf_map *map, const struct sampler_options *options)
{
	const struct map_sizes *sizes = &options->sizes;
	const struct {
		const char *prefix;
		size_t entries;
	} maps[] = {
		{ "counts_", sizes->counts },
		{ "chunks_", sizes->chunks },
		{ "traces_", sizes->traces },
		{ "processes", sizes->processes },
		{ "table_slots", sizes->mappings + 1 },
		{ "pages", sizes->pages },
		{ "rules", sizes->rules },
		{ "row_blocks", sizes->row_bytes / sizeof(struct row_block) },
		{ "time_log",
		  MAX(options->source_count * options->possible_cpus * sizes->log_entries, 1) },
		{ "ring", sizes->ring_bytes },
		{ "counters", options->source_count * options->possible_cpus },
		{ "target_names", options->filter_names ? PATTERN_ROWS : 1 },
		{ "target_cpus", options->possible_cpus },
		{ "target_pids", options->filter_pids ? MAX_PIDS / 64 : 1 },
		{ "target_cgroups", options->filter_cgroups ? MAX_TARGET_CGROUPS : 1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(maps); i++) {
		if (text_starts_with(bpf_map__name(map), maps[i].prefix))
			bpf_map__set_max_entries(map, (__u32)maps[i].entries);
	}
	if (bpf_map__type(map) == BPF_MAP_TYPE_STACK_TRACE)
		bpf_map__set_value_size(map, options->trace_depth * sizeof(__u64));
}

// Every object has the programs that follow targets and cgroups, and only the first loads them.
static bool is_wanted(const char *name, const struct sampler_options *options, bool is_first)
{
	if (!strcmp(name, "inherit_target") || !strcmp(name, "start_at_exec"))
		return is_first && options->filter_pids;
	if (!strcmp(name, "report_cgroup"))
		return is_first;
	return !late_load_has_program(name) &&
	       !text_ends_with(name, options->unwind_mode == UNWIND_AUTO ? "_plain" : "_and_walk");
}

static int explain_failure(int code, const struct sampler_options *options, struct error *err)
{
	// libbpf gives this for whatever kept it from the kernel's types.
	if (code == -ESRCH && !options->btf_path) {
		error_say(err, code, "cannot read the kernel's BTF, " KERNEL_BTF);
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

// Older kernels leave a ring's pages and a hash map's overhead out of this figure.
int load_add_map_bytes(const struct bpf_map *map, uint64_t *sum, struct error *err)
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

void load_choose_program(struct bpf_program *program, bool is_chosen)
{
	bpf_program__set_autoload(program, is_chosen);
	bpf_program__set_log_level(program, log_is_verbose() ? VERBOSE_LOG_LEVEL : 0);
}

// Programs that are loaded late need the types of the earlier objects too.
static int write_types(const struct loaded_objects *objects, const struct bpf_object *added,
		       const char *path, struct error *err)
{
	const struct btf *needs[MAX_SOURCES + 1] = { bpf_object__btf(added) };
	struct btf *kernel = btf__parse(path, NULL);
	__u32 size = 0;

	if (!kernel)
		return error_set(err, -errno, "read the kernel's BTF from %s", path);
	for (size_t i = 0; i < objects->count; i++)
		needs[i + 1] = bpf_object__btf(*objects->skeletons[i]->obj);
	struct btf *excerpt = btf_excerpt_create(kernel, needs, objects->count + 1);
	const void *bytes = excerpt ? btf__raw_data(excerpt, &size) : NULL;
	int ret = bytes && pwrite(objects->types_fd, bytes, size, 0) == size
			  ? 0
			  : error_set(err, -(errno ?: EIO), "keep an excerpt of the kernel's BTF");

	btf__free(excerpt);
	btf__free(kernel);
	return ret;
}

int load_object(struct loaded_objects *objects, const struct sampler_options *options,
		struct bpf_object_skeleton *skeleton, struct error *err)
{
	struct bpf_program *program;
	struct bpf_map *map;
	int ret = write_types(objects, *skeleton->obj, options->btf_path ?: KERNEL_BTF, err);

	if (ret)
		return ret;
	bpf_object__for_each_map(map, *skeleton->obj) {
		const struct bpf_map *shared = find_shared(objects, map);

		if (text_starts_with(bpf_map__name(map), STEPPER_MAP_PREFIX))
			bpf_map__set_autocreate(map, false);
		else if (shared)
			ret = ret ?: bpf_map__reuse_fd(map, bpf_map__fd(shared));
		else
			size_map(map, options);
	}
	bpf_object__for_each_program(program, *skeleton->obj)
		load_choose_program(program, bpf_program__autoload(program) &&
						     is_wanted(bpf_program__name(program), options,
							       !objects->count));
	if (ret || (ret = bpf_object__load_skeleton(skeleton)))
		return explain_failure(ret, options, err);
	bpf_object__for_each_map(map, *skeleton->obj) {
		if (!ret && bpf_map__autocreate(map) && !find_shared(objects, map))
			ret = load_add_map_bytes(map, &objects->map_bytes, err);
	}
	objects->skeletons[objects->count++] = skeleton;
	return ret;
}
