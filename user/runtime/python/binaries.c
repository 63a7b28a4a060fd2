#include "runtime/python/binaries.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

// Files that no process runs any more are remembered up to this many.
#define MAX_BINARIES 256
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (600 * NS_PER_SEC)

struct probe_job {
	struct job job;
	struct python_binaries *binaries;
	struct probed_binary *probed;
	struct mapped_file *file;
	bool has_succeeded;
	struct python_facts facts;
	struct worker_usage usage;
	struct error err;
};

void python_binaries_free(struct python_binaries *binaries)
{
	HASHMAP_FOREACH(entry, &binaries->by_module)
		free(entry->value);
	hashmap_free(&binaries->by_module);
}

void python_binaries_warn(struct python_binaries *binaries, const char *subject, const char *why)
{
	AUTO_FREE char *consequence = mem_printf("%s keeps its native frames alone", subject);

	runtime_warn(binaries->host, consequence, why);
}

static const struct python_layout *choose_layout(struct python_binaries *binaries, const char *path,
						 const struct python_facts *facts)
{
	if (facts->build == PYTHON_ABSENT)
		return NULL;
	AUTO_FREE char *version = facts->minor ? mem_printf("3.%u%s", (uint8_t)facts->minor,
							    facts->layout.object_extra ? "t" : "")
					       : mem_strdup("from before 3.8");

	runtime_tally_add_version(&binaries->host->tallies[RUNTIME_python], version);
	if (facts->build == PYTHON_READABLE)
		return &facts->layout;
	AUTO_FREE char *why = mem_printf("it is CPython %s%s", version,
					 facts->build == PYTHON_UNKNOWN
						 ? ". sonde reads 3.8 to 3.15, and a later one if "
						   "its table of offsets is like that of 3.15"
						 : ", built to trace references");

	python_binaries_warn(binaries, path, why);
	return NULL;
}

// The worker lives for this one file: there are few, and its memory is better spared.
static void run_probe(struct job *base)
{
	struct probe_job *job = (struct probe_job *)base;
	const struct mapped_file *file = job->file;
	AUTO_CLOSE int fd = mapped_file_open(file);

	if (fd < 0) {
		error_set(&job->err, fd, "open it");
		return;
	}
	struct worker *worker = python_probe_create();

	job->has_succeeded =
		!python_probe_call(worker, &(struct binary){ file->module_id, fd, -1, file->path },
				   &job->facts, &job->err);
	job->usage = worker_usage(worker);
	worker_destroy(worker);
}

static void finish_probe(struct job *base)
{
	AUTO_FREE struct probe_job *job = (struct probe_job *)base;
	struct python_binaries *binaries = job->binaries;
	struct probed_binary *probed = job->probed;

	if (job->has_succeeded) {
		probed->binary.is_examined = true;
		probed->binary.facts = job->facts;
		probed->layout = choose_layout(binaries, job->file->path, &probed->binary.facts);
	} else {
		if (job->err.message[0])
			python_binaries_warn(binaries, job->file->path, job->err.message);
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

// By its name, so that other programs cost no look at their files.
static bool may_be_python(const struct mapped_file *file)
{
	const char *name = text_basename(file->path);

	return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
	       text_starts_with(name, "platform-python");
}

struct probed_binary *python_binaries_find(struct python_binaries *binaries,
					   struct mapped_file *file)
{
	if (!may_be_python(file))
		return NULL;
	struct probed_binary *probed = hashmap_get(&binaries->by_module, file->module_id);

	if (!probed) {
		probed = NEW(struct probed_binary);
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

void python_binaries_trim(struct python_binaries *binaries)
{
	if (binaries->by_module.count > MAX_BINARIES)
		hashmap_remove_if(&binaries->by_module, free_if_unused, NULL);
}
