#include "runtime/script/binaries.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "runtime/script/probe.h"

// Files that no process runs any more are remembered up to this many.
#define MAX_BINARIES 256
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (600 * NS_PER_SEC)

struct probe_job {
	struct job job;
	struct script_binaries *binaries;
	struct probed_binary *probed;
	struct mapped_file *file;
	bool has_succeeded;
	struct script_facts facts;
	struct worker_usage usage;
	struct error err;
};

void script_binaries_free(struct script_binaries *binaries)
{
	HASHMAP_FOREACH(entry, &binaries->by_module)
		free(entry->value);
	hashmap_free(&binaries->by_module);
}

void script_binaries_warn(struct script_binaries *binaries, const char *subject, const char *why)
{
	AUTO_FREE char *consequence = mem_printf("%s keeps its native frames alone", subject);

	runtime_warn(binaries->host, consequence, why);
}

static bool accept(struct script_binaries *binaries, const char *path,
		   const struct script_facts *facts)
{
	const struct script_kind *kind = binaries->kind;

	if (!*facts->version)
		return false;
	runtime_tally_add_version(&binaries->host->tallies[kind->runtime], facts->version);
	if (!facts->refusal)
		return true;
	AUTO_FREE char *why = mem_printf("it is %s %s%s", kind->title, facts->version,
					 kind->refusals[facts->refusal]);

	script_binaries_warn(binaries, path, why);
	return false;
}

static void run_probe(struct job *base)
{
	struct probe_job *job = (struct probe_job *)base;

	job->has_succeeded =
		!script_probe(job->binaries->kind, job->file, &job->facts, &job->usage, &job->err);
}

static void finish_probe(struct job *base)
{
	AUTO_FREE struct probe_job *job = (struct probe_job *)base;
	struct script_binaries *binaries = job->binaries;
	struct probed_binary *probed = job->probed;

	if (job->has_succeeded) {
		probed->binary.is_examined = true;
		probed->binary.facts = job->facts;
		probed->is_readable = accept(binaries, job->file->path, &probed->binary.facts);
	} else {
		if (job->err.message[0])
			script_binaries_warn(binaries, job->file->path, job->err.message);
		probed->pause_ns = CLAMP(4 * probed->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
		probed->retry_ns = monotonic_ns() + probed->pause_ns;
	}
	binaries->host->usage.cpu_ns += job->usage.cpu_ns;
	binaries->host->usage.peak_rss_bytes =
		MAX(binaries->host->usage.peak_rss_bytes, job->usage.peak_rss_bytes);
	probed->users--;
	mapped_file_release(job->file);
	binaries->examined(binaries->context);
}

struct probed_binary *script_binaries_find(struct script_binaries *binaries,
					   struct mapped_file *file)
{
	struct probed_binary *probed = hashmap_get(&binaries->by_module, file->module_id);

	if (!probed) {
		probed = NEW(struct probed_binary);
		probed->binary.kind = binaries->kind;
		probed->binary.module_id = file->module_id;
		hashmap_put(&binaries->by_module, file->module_id, probed);
	}
	if (monotonic_ns() < probed->retry_ns)
		return probed;
	struct probe_job *job = NEW(struct probe_job);

	probed->retry_ns = NO_DEADLINE;
	probed->users++;
	*job = (struct probe_job){ .job = { .run = run_probe, .finish = finish_probe },
				   .binaries = binaries,
				   .probed = probed,
				   .file = mapped_file_hold(file) };
	job_thread_submit(binaries->host->thread, &job->job);
	return probed;
}

static bool free_if_unused(void *context __attribute__((unused)),
			   uint64_t module_id __attribute__((unused)), void *probed)
{
	bool is_unused = !((struct probed_binary *)probed)->users;

	if (is_unused)
		free(probed);
	return is_unused;
}

void script_binaries_trim(struct script_binaries *binaries)
{
	if (binaries->by_module.count > MAX_BINARIES)
		hashmap_remove_if(&binaries->by_module, free_if_unused, NULL);
}
