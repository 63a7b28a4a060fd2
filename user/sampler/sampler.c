#include "sampler/sampler.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/vec.h"
#include "os/address_bits.h"
#include "sampler/drain.h"
#include "sampler/host.h"
#include "sampler/late_load.h"
#include "sampler/load.h"
#include "sampler/records.h"
#include "sampler/usercopy_bug.h"

// One read of the ring ends after this many records, or this long.
#define RECORDS_PER_READ 64
#define MAX_READ_NS (20 * NS_PER_MS)
// A program runs for microseconds, unless its CPU is held up, as a virtual one can be.
#define MAX_PROGRAM_NS NS_PER_SEC

struct mapped_bytes {
	void *start;
	size_t size;
};

struct sampler {
	struct sampler_options plan;
	struct sampler_config config; // of the next object
	struct bpf_object_open_opts open_options;
	char types_path[32];
	struct loaded_objects objects;
	struct late_load late[LATE_PROGRAMS_COUNT];
	VEC(struct mapped_bytes) mapped;
	struct shared_state *state;
	struct sample_counters *counters; // for each source, for each CPU
	struct tables *tables;
	struct time_log time_log;

	bool counts_in_second_set;
	uint64_t overflows_at_drain[2]; // for each set

	struct ring_buffer *ring;
	struct record_reader reader;
	// During a read of the ring.
	size_t records_left;
	uint64_t deadline_ns;
};

const char *unwind_mode_name(enum unwind_mode mode)
{
	return mode == UNWIND_AUTO ? "auto" : mode == UNWIND_COPY ? "copy" : "fp";
}

enum unwind_mode sampler_choose_mode(const struct sampler_options *options, const char **why)
{
	*why = NULL;
	if (options->unwind_mode != UNWIND_FP && !options->assume_usercopy_fix &&
	    usercopy_can_deadlock_here()) {
		*why = "reading a stack from BPF can freeze this kernel (5.19, 6.0, 6.1 before "
		       ".36, 6.2, 6.3 before .10), so sonde follows frame pointers only. Upgrade "
		       "the kernel, or pass --assume-usercopy-fix if its vendor has fixed it";
		return UNWIND_FP;
	}
	if (options->unwind_mode == UNWIND_AUTO && !host_has_bpf_loop()) {
		*why = "this kernel has no bpf_loop, so every stack is copied. That gives the same "
		       "stacks at a higher cost. Linux 5.17 and later walk them in place";
		return UNWIND_COPY;
	}
	return options->unwind_mode;
}

// Leaves in `cpus` those to sample. Counts those of them that are online now, and all of the
// host's.
static int choose_cpus(struct cpu_set *cpus, uint32_t *online_count, uint32_t *possible_count,
		       struct error *err)
{
	struct cpu_set possible;
	struct cpu_set online;
	int ret = cpu_set_read_possible(&possible, err);

	if (ret || (ret = cpu_set_read_online(&online, err)))
		return ret;
	*possible_count = cpu_set_count(&possible);
	if (!cpu_set_count(cpus))
		*cpus = possible;
	CPU_SET_FOREACH(cpu, cpus) {
		if (!cpu_set_has(&possible, cpu)) {
			error_say(err, -ENODEV, "this host has no CPU %u", cpu);
			return error_remedy(err, -ENODEV,
					    "/sys/devices/system/cpu/online lists them.");
		}
	}
	cpu_set_intersect(&online, cpus);
	*online_count = cpu_set_count(&online);
	if (!*online_count)
		log_warning(
			"the chosen CPUs are offline, and will be sampled only if they come back");
	return 0;
}

static int check_host(const struct sampler_options *options, struct error *err)
{
	return host_check_rate(options->frequency_hz, err) ?: host_check_privileges(err) ?:
	       host_check_proc(err) ?: host_check_bpf(err) ?: host_check_btf(options->btf_path, err);
}

int sampler_create(const struct sampler_options *asked, struct sample_sink sink,
		   struct sampler **out, struct error *err)
{
	struct sampler_options plan = *asked;
	uint64_t seed = monotonic_ns();
	uint32_t pid_namespace = 0;
	uint32_t cpu_count = 0;
	const char *why;
	int ret = check_host(&plan, err) ?: choose_cpus(&plan.cpus, &cpu_count, &plan.possible_cpus, err) ?:
		  host_trace_depth(&plan.trace_depth, err) ?: host_pid_namespace(&pid_namespace, err);

	if (ret)
		return ret;
	plan.unwind_mode = sampler_choose_mode(&plan, &why);
	if (why)
		log_warning("%s", why);
	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
		log_debug("no random numbers yet: seeding from the clock");
	plan.period_ns = NS_PER_SEC / plan.frequency_hz;
	plan.drain_interval_ns = map_sizes_complete(
		&plan.sizes, (uint64_t)cpu_count * (plan.frequency_hz + plan.event_hz),
		plan.unwind_mode);
	plan.sizes.log_entries = plan.no_timeline
					 ? 0
					 : time_log_size(MAX(plan.frequency_hz, plan.event_hz),
							 plan.drain_interval_ns);
	load_set_up_logging();
	int types_fd = memfd_create("types", MFD_CLOEXEC);

	if (types_fd < 0)
		return error_set(err, -errno, "make a file for the kernel's types");
	*out = NEW(struct sampler);
	**out = (struct sampler){
		.plan = plan,
		.config = {
			.period_ns = plan.period_ns,
			.hash_seed = seed,
			.ring_bytes = plan.sizes.ring_bytes,
			.kernel_stack_bytes = MAX(16 * KIB, (size_t)getpagesize()),
			.user_address_mask = user_address_mask(),
			.pid_namespace = pid_namespace,
			.log_entries = plan.sizes.log_entries,
			.trace_depth = plan.trace_depth,
			.unwind_mode = plan.unwind_mode,
			.filter_pids = plan.filter_pids,
			.filter_cgroups = plan.filter_cgroups,
			.filter_names = plan.filter_names,
			.filter_cpus = cpu_set_count(&plan.cpus) < plan.possible_cpus,
			.user_only = plan.user_only,
			.keep_threads = plan.keep_threads,
			.has_cgroup_v1 = plan.has_cgroup_v1,
			.has_task_pt_regs = host_has_task_pt_regs(),
			.has_tail_calls = plan.unwind_mode == UNWIND_AUTO && host_has_tail_calls(),
		},
		.open_options = { sizeof(struct bpf_object_open_opts), .btf_custom_path = (*out)->types_path },
		.objects.types_fd = types_fd,
		.reader.sink = sink,
	};
	snprintf((*out)->types_path, sizeof((*out)->types_path), "/proc/self/fd/%d", types_fd);
	for (enum late_programs each = 0; each < LATE_PROGRAMS_COUNT; each++)
		(*out)->late[each] = (struct late_load){ .programs = each,
							 .base = &(*out)->objects,
							 .open_options = &(*out)->open_options };
	return 0;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	ring_buffer__free(sampler->ring);
	record_reader_free(&sampler->reader);
	tables_destroy(sampler->tables);
	time_log_free(&sampler->time_log);
	VEC_FOREACH(mapped, &sampler->mapped)
		munmap(mapped->start, mapped->size);
	VEC_FREE(&sampler->mapped);
	close_fd(&sampler->objects.types_fd);
	free(sampler);
}

const struct sampler_options *sampler_plan(const struct sampler *sampler)
{
	return &sampler->plan;
}

const struct bpf_object_open_opts *sampler_open_options(const struct sampler *sampler)
{
	return &sampler->open_options;
}

struct tables *sampler_tables(const struct sampler *sampler)
{
	return sampler->tables;
}

struct shared_state *sampler_shared_state(const struct sampler *sampler)
{
	return sampler->state;
}

static int map_fd(const struct sampler *sampler, const char *name)
{
	return bpf_map__fd(late_load_find_map(&sampler->late[LATE_STEPPERS], name)
				   ?: load_find_map(&sampler->objects, name));
}

int sampler_set(struct sampler *sampler, const char *map, const void *key, const void *value)
{
	return value ? bpf_map_update_elem(map_fd(sampler, map), key, value, BPF_ANY)
		     : bpf_map_delete_elem(map_fd(sampler, map), key);
}

// Flips those bits of each CPU's sequence count, and returns once the programs that were running
// have ended. That interrupts no CPU.
static void flip_and_wait(struct sampler *sampler, uint64_t bits)
{
	uint64_t deadline_ns = monotonic_ns() + MAX_PROGRAM_NS;

	for (size_t i = 0; i < sampler->objects.count * sampler->plan.possible_cpus; i++) {
		__u64 *sequence = &sampler->counters[i].sequence;
		__u64 seen = __atomic_xor_fetch(sequence, bits, __ATOMIC_SEQ_CST);

		while (seen % 2 && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen &&
		       monotonic_ns() < deadline_ns)
			usleep(10);
	}
}

static void wait_for_programs(void *sampler)
{
	flip_and_wait(sampler, 0);
}

static bool update_map(void *sampler, const char *map, const void *key, const void *value)
{
	return !sampler_set(sampler, map, key, value);
}

// Leaves a failure in `*ret`, and does nothing after one.
static struct mapped_array map_array(struct sampler *sampler, const char *name, int *ret,
				     struct error *err)
{
	const struct bpf_map *map = load_find_map(&sampler->objects, name);
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *start =
		*ret ? MAP_FAILED
		     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (start != MAP_FAILED)
		VEC_PUSH(&sampler->mapped, { start, size });
	else if (!*ret)
		*ret = error_set(err, -errno, "map the BPF array %s", name);
	return (struct mapped_array){ start, bpf_map__max_entries(map) };
}

static int on_ring_record(void *context, void *bytes, size_t size __attribute__((unused)))
{
	struct sampler *sampler = context;

	if (!record_reader_take(&sampler->reader, bytes))
		return 0;
	return --sampler->records_left && monotonic_ns() < sampler->deadline_ns ? 0 : -EAGAIN;
}

static int map_shared_memory(struct sampler *sampler, struct error *err)
{
	int ret = 0;
	struct kernel_tables kernel = { .max_processes = sampler->plan.sizes.processes,
					.max_pages = sampler->plan.sizes.pages,
					.link = update_map,
					.wait_for_programs = wait_for_programs,
					.context = sampler };

	kernel.slots = map_array(sampler, "table_slots", &ret, err);
	kernel.blocks = map_array(sampler, "row_blocks", &ret, err);
	kernel.rules = map_array(sampler, "rules", &ret, err);
	kernel.rule_cache = map_array(sampler, "rule_cache", &ret, err);
	sampler->state = map_array(sampler, "shared_state", &ret, err).items;
	sampler->counters = map_array(sampler, "counters", &ret, err).items;
	if (ret)
		return ret;
	CPU_SET_FOREACH(cpu, &sampler->plan.cpus) {
		if ((ret = sampler_set(sampler, "target_cpus", &(__u32){ cpu }, &(__u32){ 1 })))
			return error_set(err, ret, "make CPU %u a target", cpu);
	}
	sampler->tables = tables_create(&kernel);
	sampler->ring = ring_buffer__new(map_fd(sampler, "ring"), on_ring_record, sampler, NULL);
	return sampler->ring ? 0 : error_set(err, -errno, "map the BPF ring");
}

int sampler_load(struct sampler *sampler, struct bpf_object_skeleton *skeleton,
		 struct sampler_config *config, struct error *err)
{
	sampler->config.thinning = config->thinning;
	*config = sampler->config;
	sampler->config.source++;
	sampler->config.first_counters += sampler->plan.possible_cpus;
	int ret = load_object(&sampler->objects, &sampler->plan, skeleton, err);

	sampler->plan.map_bytes = sampler->objects.map_bytes;
	ret = ret || sampler->ring ? ret : map_shared_memory(sampler, err);
	// Sources that send all their samples through the ring have no time log.
	if (!ret && !sampler->time_log.entries && load_find_map(&sampler->objects, "time_log"))
		sampler->time_log = (struct time_log){
			.entries = map_array(sampler, "time_log", &ret, err).items,
			.counters = sampler->counters,
			.ring_count = sampler->plan.source_count * sampler->plan.possible_cpus,
			.ring_entries = sampler->plan.sizes.log_entries,
		};
	return ret;
}

void sampler_skip_programs(struct bpf_object_skeleton *skeleton, const char *prefix)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, *skeleton->obj) {
		if (text_starts_with(bpf_program__name(program), prefix))
			bpf_program__set_autoload(program, false);
	}
}

struct bpf_program *sampler_find_program(const struct sampler *sampler,
					 const struct bpf_object_skeleton *skeleton,
					 const char *name)
{
	AUTO_FREE char *form = mem_printf(
		"%s_%s", name, sampler->plan.unwind_mode == UNWIND_AUTO ? "and_walk" : "plain");

	return bpf_object__find_program_by_name(*skeleton->obj, form);
}

bool sampler_load_late(struct sampler *sampler, enum late_programs programs)
{
	if (!sampler->config.has_tail_calls || !late_load_start(&sampler->late[programs]))
		return false;
	if (programs == LATE_STEPPERS)
		sampler->plan.map_bytes =
			sampler->objects.map_bytes + sampler->late[programs].map_bytes;
	return true;
}

bool sampler_can_read_late(const struct sampler *sampler)
{
	return sampler->config.has_tail_calls || sampler->plan.unwind_mode == UNWIND_COPY;
}

void sampler_unload_late(struct sampler *sampler)
{
	for (size_t i = 0; i < LATE_PROGRAMS_COUNT; i++)
		late_load_free(&sampler->late[i]);
}

int sampler_add_pid(struct sampler *sampler, uint32_t pid, struct error *err)
{
	__u32 index = pid / 64;
	__u64 word = 0;
	int ret = bpf_map_lookup_elem(map_fd(sampler, "target_pids"), &index, &word);

	word |= 1ULL << (pid % 64);
	ret = ret ?: sampler_set(sampler, "target_pids", &index, &word);
	return ret ? error_set(err, ret, "make process %u a target", pid) : 0;
}

int sampler_add_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id,
		       struct error *err)
{
	__u64 key = target_cgroup_key(hierarchy_id, cgroup_id);
	int ret = sampler_set(sampler, "target_cgroups", &key, &(__u8){ 1 });

	if (hierarchy_id)
		sampler->state->target_v1_hierarchies |= 1ULL << (hierarchy_id % 64);
	if (ret == -E2BIG)
		return error_say(err, ret, "more than %d cgroups are targets", MAX_TARGET_CGROUPS);
	return ret ? error_set(err, ret, "make a cgroup a target") : 0;
}

void sampler_remove_cgroup(struct sampler *sampler, uint32_t hierarchy_id, uint64_t cgroup_id)
{
	sampler_set(sampler, "target_cgroups",
		    &(__u64){ target_cgroup_key(hierarchy_id, cgroup_id) }, NULL);
}

int sampler_attach(struct sampler *sampler, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < sampler->objects.count && !ret; i++)
		ret = bpf_object__attach_skeleton(sampler->objects.skeletons[i]);
	return ret ? host_explain_refusal(err,
					  error_set(err, ret, "attach to the kernel's tracepoints"))
		   : 0;
}

void sampler_detach(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->objects.count; i++)
		bpf_object__detach_skeleton(sampler->objects.skeletons[i]);
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return ring_buffer__epoll_fd(sampler->ring);
}

bool sampler_read_ring(struct sampler *sampler)
{
	sampler->deadline_ns = monotonic_ns() + MAX_READ_NS;
	sampler->records_left = RECORDS_PER_READ;
	ring_buffer__consume(sampler->ring);
	return sampler->records_left < RECORDS_PER_READ;
}

static int drain_maps(struct sampler *sampler, struct error *err)
{
	const struct loaded_objects *objects = &sampler->objects;
	bool is_second = sampler->counts_in_second_set;
	const struct map_set set = { load_find_map(objects, is_second ? "counts_1" : "counts_0"),
				     load_find_map(objects, is_second ? "chunks_1" : "chunks_0"),
				     load_find_map(objects, is_second ? "traces_1" : "traces_0"),
				     &sampler->time_log };
	uint64_t overflows = 0;

	// Sources that send all their samples through the ring have no such maps.
	if (!set.counts)
		return 0;
	sampler->counts_in_second_set = !is_second;
	flip_and_wait(sampler, SEQUENCE_SECOND_SET);
	time_log_take(&sampler->time_log, is_second);
	for (size_t source = 0; source < objects->count; source++)
		overflows += sampler_counters(sampler, source).overflows;
	bool had_overflow = overflows != sampler->overflows_at_drain[is_second];

	sampler->overflows_at_drain[is_second] = overflows;
	return drain_map_set(&set, had_overflow, sampler->reader.sink, err);
}

int sampler_drain(struct sampler *sampler, uint64_t until_ns, struct error *err)
{
	int ret = drain_maps(sampler, err);

	// Records enter the ring nearly in order, so a read that ends in a later one has the older.
	while (sampler_read_ring(sampler) && sampler->reader.last_ns <= until_ns)
		continue;
	return ret;
}

struct sample_counters sampler_counters(const struct sampler *sampler, size_t source)
{
	const struct sample_counters *each =
		sampler->counters + source * sampler->plan.possible_cpus;
	__u64 words[sizeof(*each) / sizeof(__u64)] = { 0 };
	struct sample_counters sum;

	for (size_t i = 0; i < sampler->plan.possible_cpus * ARRAY_LEN(words); i++)
		words[i % ARRAY_LEN(words)] +=
			__atomic_load_n((const __u64 *)each + i, __ATOMIC_RELAXED);
	memcpy(&sum, words, sizeof(sum));
	return sum;
}
