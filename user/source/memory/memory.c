// Memory that becomes resident: page faults have stacks, and what is still there at the end is
// growth.
#include <math.h>

#include "os/small_file.h"
#include "source/cpu_events.h"
#include "source/memory/records.h"
#include "source/memory/residence.h"
#include "source/thinning.h"

#include "source/memory/memory.skel.h"

// The kernel's count lags by some pages for each CPU, and a few pages are touched by calls that
// sonde does not follow.
#define SLACK_BYTES (4 * MIB)
#define SLACK_SHARE 0.15

// The kernel's own figure for one process.
struct account {
	uint64_t exec_id; // 0 until it has a sample
	uint64_t first_bytes;
	uint64_t last_bytes;
};

struct memory_source {
	const struct source_host *host;
	struct memory_bpf *bpf;
	struct cpu_events events[3];
	struct blocks blocks;
	struct hashmap accounts; // by pid
	int64_t growth_bytes;	 // of the accounts that are closed
};

static int create(const struct source_host *host, const char *event __attribute__((unused)),
		  void **out, struct error *err)
{
	struct memory_source *source = *out = NEW(struct memory_source);

	source->host = source->blocks.host = host;
	source->bpf = memory_bpf__open_opts(sampler_open_options(host->sampler));
	if (!source->bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	source->bpf->rodata->page_shift = (__u32)__builtin_ctz((unsigned)getpagesize());
	source->bpf->rodata->config.thinning =
		thinning_for(host->options.period, (uint32_t)getpagesize());
	return sampler_load(host->sampler, source->bpf->skeleton, &source->bpf->rodata->config,
			    err);
}

// 0 if it has ended.
static uint64_t read_resident_bytes(uint32_t pid)
{
	return small_file_rss_bytes((int)pid) +
	       KIB * small_file_status_number((int)pid, "\nHugetlbPages:");
}

static void close_account(struct memory_source *source, struct account *account)
{
	if (account)
		source->growth_bytes += (int64_t)(account->last_bytes - account->first_bytes);
	free(account);
}

static void note_resident(struct memory_source *source, uint32_t pid, uint64_t exec_id,
			  uint64_t bytes)
{
	struct account *account = hashmap_get(&source->accounts, pid);

	if (!bytes)
		return;
	if (!account || (account->exec_id && account->exec_id != exec_id)) {
		account = NEW(struct account);
		account->first_bytes = bytes;
		close_account(source, hashmap_put(&source->accounts, pid, account));
	}
	account->exec_id = exec_id;
	account->last_bytes = bytes;
}

static int start(void *context, uint64_t start_ns __attribute__((unused)), struct error *err)
{
	struct memory_source *source = context;
	const struct source_host *host = source->host;
	const struct bpf_object_skeleton *skeleton = source->bpf->skeleton;
	const struct {
		uint64_t config;
		const struct bpf_program *program;
	} events[ARRAY_LEN(source->events)] = {
		{ PERF_COUNT_SW_PAGE_FAULTS, source->bpf->progs.begin_fault },
		{ PERF_COUNT_SW_PAGE_FAULTS_MIN,
		  sampler_find_program(host->sampler, skeleton, "minor") },
		{ PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		  sampler_find_program(host->sampler, skeleton, "major") },
	};
	int ret = 0;

	for (size_t i = 0; i < ARRAY_LEN(events) && !ret; i++)
		ret = cpu_events_start(&source->events[i],
				       (struct perf_event_attr){ PERF_TYPE_SOFTWARE,
								 .config = events[i].config,
								 .sample_period = 1 },
				       bpf_program__fd(events[i].program),
				       &sampler_plan(host->sampler)->cpus, err);
	for (size_t i = 0; i < host->options.pid_count; i++) {
		uint32_t pid = host->options.pids[i];

		if (pid != sampler_shared_state(host->sampler)->pid_awaiting_exec)
			note_resident(source, pid, 0, read_resident_bytes(pid));
	}
	return ret;
}

static bool is_running(const struct memory_source *source, uint32_t pid, uint64_t exec_id)
{
	const struct process *process =
		processes_latest(source->host->runtimes->host.processes, pid);

	return process && process->ended_ns == NO_DEADLINE &&
	       (!exec_id || process->exec_id == exec_id);
}

static void check_residence(struct memory_source *source)
{
	HASHMAP_FOREACH(entry, &source->blocks.spaces) {
		struct block_space *space = entry->value;

		if (is_running(source, space->pid, space->exec_id))
			residence_check(space);
	}
}

static void forget_accounts(struct memory_source *source)
{
	HASHMAP_FOREACH(entry, &source->accounts)
		close_account(source, entry->value);
	hashmap_free(&source->accounts);
}

static void stop_events(struct memory_source *source)
{
	for (size_t i = ARRAY_LEN(source->events); i--;)
		cpu_events_stop(&source->events[i]);
}

static int stop(void *context, uint64_t *stop_ns, struct error *err __attribute__((unused)))
{
	struct memory_source *source = context;

	stop_events(source);
	*stop_ns = *stop_ns ?: monotonic_ns();
	// What is given back from now on was in use at the end.
	source->bpf->bss->is_stopped = true;
	HASHMAP_FOREACH(entry, &source->accounts) {
		struct account *account = entry->value;

		if (is_running(source, (uint32_t)entry->key, account->exec_id))
			account->last_bytes =
				read_resident_bytes((uint32_t)entry->key) ?: account->last_bytes;
	}
	while (source->host->serve(source->host->context))
		continue;
	check_residence(source);
	return 0;
}

static void destroy(void *context)
{
	AUTO_FREE struct memory_source *source = context;

	stop_events(source);
	blocks_free(&source->blocks);
	forget_accounts(source);
	memory_bpf__destroy(source->bpf);
}

static void follow_cpus(void *context)
{
	struct memory_source *source = context;

	for (size_t i = 0; i < ARRAY_LEN(source->events); i++)
		cpu_events_follow(&source->events[i]);
}

static void take_record(void *context, const struct record_header *header)
{
	const struct block_record *record = (const void *)header;
	struct memory_source *source = context;

	if (record->change == PROCESS_EXITING)
		note_resident(source, record->pid, record->exec_id, record->note);
	else
		blocks_change(&source->blocks, record);
}

static void take_arrival(void *context, const struct sample *sample)
{
	struct memory_source *source = context;
	const struct account *account = hashmap_get(&source->accounts, sample->owner.pid);

	// After the stop, the figure from /proc is the later one.
	if (!source->bpf->bss->is_stopped || !account)
		note_resident(source, sample->owner.pid, sample->owner.exec_id,
			      sample->record->of_source[BLOCK_NOTE]);
	blocks_add(&source->blocks, sample, 0);
}

static void take_stack(void *source, const struct sample *given)
{
	static const struct sample_label labels[PAGE_KIND_COUNT] = {
		[PAGES_ANONYMOUS] = { "memory", "anonymous" },
		[PAGES_FILE] = { "memory", "file" },
		[PAGES_SHARED] = { "memory", "shared" },
		[PAGES_HUGETLB] = { "memory", "hugetlb" },
	};
	struct sample sample = *given;

	sample.labels = &labels[sample.detail % PAGE_KIND_COUNT];
	sample.label_count = 1;
	blocks_add_stack(&((struct memory_source *)source)->blocks, &sample);
}

static void flush(void *context, bool is_last)
{
	struct memory_source *source = context;

	if (!is_last)
		check_residence(source);
	blocks_flush(&source->blocks);
	forget_accounts(source);
}

static void remark(void *context, struct remarks *remarks)
{
	const struct memory_source *source = context;
	double in_use = (double)source->blocks.weight_in_use / MIB;
	double growth = (double)source->growth_bytes / MIB;
	double allowed = (double)SLACK_BYTES / MIB + SLACK_SHARE * MAX(in_use, growth);

	VEC_PUSH(&remarks->notes,
		 mem_printf("Resident memory: %.1f MiB sampled as new and still in use; by "
			    "the kernel's count it %s by %.1f MiB",
			    in_use, growth < 0 ? "shrank" : "grew", fabs(growth)));
	VEC_PUSH(&remarks->notes, mem_strdup("A page counts for the code that touched it first, "
					     "though an allocator may since have "
					     "given it to other code. -e alloc tells those apart"));
	if (growth > in_use + allowed)
		VEC_PUSH(&remarks->warnings,
			 mem_printf(
				 "%.1f MiB of the growth has no stack. Pages come without a fault "
				 "through mlock, MADV_POPULATE, direct I/O and khugepaged",
				 growth - in_use));
	else if (in_use > growth + allowed)
		VEC_PUSH(&remarks->notes,
			 mem_strdup("The kernel's count also takes off older memory that "
				    "was given back meanwhile"));
}

const struct source_ops memory_source = {
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.follow_cpus = follow_cpus,
	.take_record = take_record,
	.take_arrival = take_arrival,
	.take_stack = take_stack,
	.flush = flush,
	.remark = remark,
};
