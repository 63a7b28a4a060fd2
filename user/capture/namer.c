#include "capture/namer.h"

#include <errno.h>

#include "capture/module_binary.h"
#include "os/job_thread.h"
#include "profile/profile.h"

struct namer {
	struct files *files;
	struct job_thread *thread;
	struct symbolizer *symbolizer; // for the thread alone while there are jobs
	bool build_ids_only;
	_Atomic bool abandoned;
};

struct name_job {
	struct job job;
	struct namer *namer;
	struct name_batch *batch;
	struct mapped_file *file; // null for the kernel, or if the module is no longer open
	struct names names;
};

int namer_create(const struct namer_options *options, struct namer **out, struct error *err)
{
	struct job_thread *thread;
	int ret = job_thread_create(&thread, err);

	if (ret)
		return ret;
	*out = NEW(struct namer);
	(*out)->files = options->files;
	(*out)->thread = thread;
	(*out)->symbolizer = symbolizer_create(&options->symbolizer);
	(*out)->build_ids_only = options->build_ids_only;
	return 0;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	job_thread_destroy(namer->thread);
	symbolizer_destroy(namer->symbolizer);
	free(namer);
}

static void explain(struct names *names, const char *origin, const char *remedy)
{
	names->origin = names_keep(names, origin);
	names->remedy = names_keep(names, remedy);
}

static void explain_absence(struct names *names, int code)
{
	if (code == -EACCES || code == -EPERM)
		explain(names, "sonde may not open the file",
			"Run it as root, or add CAP_SYS_PTRACE, CAP_CHECKPOINT_RESTORE and "
			"CAP_DAC_READ_SEARCH.");
	else if (code == -EMFILE || code == -ENFILE)
		explain(names, "sonde had too many files open", "Raise `ulimit -Hn`.");
	else if (error_is_shortage(code))
		explain(names, "sonde lacked the memory or a thread to open the file", "");
	else if (code == -ETIMEDOUT)
		explain(names, "the file's filesystem did not answer", "");
	else if (code == -ENOEXEC)
		explain(names, "the vDSO of 32-bit processes is not read", "");
	else
		explain(names,
			"the process ended, and its file was deleted, replaced or out of reach",
			"");
}

static void name_file(struct name_job *job)
{
	const struct name_batch *batch = job->batch;
	struct binary binary = module_binary_open(batch->module_id, job->file);
	AUTO_CLOSE int fd = binary.fd;
	struct namer *namer = job->namer;

	if (fd < 0) {
		explain_absence(&job->names, fd);
		return;
	}
	bool is_intact = mapped_file_is_intact(job->file, fd);

	if (is_intact)
		symbolizer_name_offsets(namer->symbolizer, &binary, batch->addresses.items,
					namer->build_ids_only ? 0 : batch->addresses.count,
					&job->names);
	if (!is_intact || !mapped_file_is_intact(job->file, fd)) {
		names_free(&job->names);
		explain(&job->names, "the file was overwritten while it was mapped",
			"Install a new version under another name, and rename it into place.");
	} else if (namer->build_ids_only && !job->names.unreadable) {
		explain(&job->names, "not looked up, as --no-symbolize asked",
			"`sonde symbolize` names the profile.");
	}
}

static void run_job(struct job *base)
{
	struct name_job *job = (struct name_job *)base;
	const struct name_batch *batch = job->batch;

	if (job->namer->abandoned || batch->is_unwanted)
		return;
	if (batch->is_kernel)
		symbolizer_name_kernel(job->namer->symbolizer, batch->addresses.items,
				       batch->addresses.count, &job->names);
	else
		name_file(job);
}

void name_batch_complete(const struct name_batch *batch, const char *path, struct names *names)
{
	for (size_t i = names->addresses.count; i < batch->addresses.count; i++)
		names_add_unnamed(names, batch->is_kernel ? KERNEL_MAPPING : path,
				  batch->addresses.items[i]);
	if (batch->is_kernel && !names->kernel_modules.count)
		VEC_PUSH(&names->kernel_modules, { KERNEL_MAPPING, "", 1ULL << 63, UINT64_MAX });
}

static void finish_job(struct job *base)
{
	AUTO_FREE struct name_job *job = (struct name_job *)base;
	struct name_batch *batch = job->batch;
	struct names *names = &job->names;

	if (!names->origin)
		explain(names, "naming was interrupted", "");
	name_batch_complete(batch, job->file ? job->file->path : UNKNOWN_MODULE, names);
	batch->done(batch, names);
	names_free(names);
	mapped_file_release(job->file);
}

void namer_submit(struct namer *namer, struct name_batch *batch)
{
	struct mapped_file *file =
		batch->is_kernel ? NULL : files_find(namer->files, batch->module_id);
	struct name_job *job = NEW(struct name_job);

	job->job = (struct job){ .run = run_job, .finish = finish_job };
	job->namer = namer;
	job->batch = batch;
	job->file = file ? mapped_file_hold(file) : NULL;
	job_thread_submit(namer->thread, &job->job);
}

struct forget_job {
	struct job job;
	struct symbolizer *symbolizer;
	struct hashmap known; // a copy, since the thread may not look at the modules
};

static bool is_known(void *known, uint64_t id)
{
	return hashmap_get(known, id) != NULL;
}

static void run_forgetting(struct job *base)
{
	struct forget_job *job = (struct forget_job *)base;

	symbolizer_forget(job->symbolizer, is_known, &job->known);
}

static void finish_forgetting(struct job *base)
{
	hashmap_free(&((struct forget_job *)base)->known);
	free(base);
}

void namer_forget(struct namer *namer)
{
	struct forget_job *job = NEW(struct forget_job);

	job->job = (struct job){ .run = run_forgetting, .finish = finish_forgetting };
	job->symbolizer = namer->symbolizer;
	HASHMAP_FOREACH(entry, &files_modules(namer->files)->by_id)
		hashmap_put(&job->known, entry->key, job);
	job_thread_submit(namer->thread, &job->job);
}

void namer_abandon(struct namer *namer)
{
	namer->abandoned = true;
}

int namer_fd(const struct namer *namer)
{
	return job_thread_fd(namer->thread);
}

void namer_collect(struct namer *namer)
{
	job_thread_collect(namer->thread);
}

size_t namer_pending(const struct namer *namer)
{
	return job_thread_pending(namer->thread);
}

struct worker_usage namer_usage(const struct namer *namer)
{
	return symbolizer_usage(namer->symbolizer);
}
