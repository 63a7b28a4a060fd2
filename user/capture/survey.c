#include "capture/survey.h"

#include "base/hashmap.h"
#include "base/scope.h"
#include "capture/module_binary.h"
#include "include/frame.h"
#include "proc/memory_map.h"
#include "proc/procfs.h"
#include "runtime/runtimes.h"
#include "symbolize/symbolizer.h"
#include "unwind/rule_worker.h"

// The symbolizer opens only what it needs, so it is asked about addresses all over the code.
#define PROBES 32
#define NO_MEANS "sonde lacked the descriptors or the memory to open the file"

struct survey {
	const struct survey_options *options;
	uint32_t tid;
	struct worker *rules;
	struct symbolizer *symbolizer;
};

static void survey_file(const struct survey *survey, struct mapped_file *file,
			const struct code_region *region)
{
	struct binary binary = module_binary_open(file->module_id, file);
	AUTO_CLOSE int fd = binary.fd;
	AUTO(names_free) struct names names = { 0 };
	uint64_t offsets[PROBES];

	if (fd < 0) {
		AUTO_FREE char *cause = mem_printf("the file cannot be opened: %s", strerror(-fd));

		survey->options->take(
			&(struct surveyed_module){ file->path, cause, cause, "", NULL });
		return;
	}
	AUTO_FREE char *unwinding = rule_worker_describe(survey->rules, &binary);
	AUTO_FREE char *runtime = runtimes_survey(survey->tid, file, region);

	for (size_t i = 0; i < PROBES; i++)
		offsets[i] = region->file_offset + (region->end - region->start) / PROBES * i;
	symbolizer_name_offsets(survey->symbolizer, &binary, offsets, PROBES, &names);
	survey->options->take(&(struct surveyed_module){ file->path, unwinding, names.origin,
							 names.remedy, runtime });
}

static int explain_silence(uint32_t pid, struct error *err)
{
	if (procfs_life(pid) == LIFE_ENDED) {
		error_say(err, -ESRCH, "there is no process %u", pid);
		return error_remedy(err, -ESRCH,
				    "`pgrep NAME` gives the ids of those that are running.");
	}
	error_say(err, -EPERM, "process %u shows no code", pid);
	return error_remedy(err, -EPERM,
			    "A kernel thread has none. For another user's, run with sudo.");
}

int survey_process(const struct survey_options *options, struct error *err)
{
	AUTO(region_list_free) struct region_list list = { 0 };
	AUTO(hashmap_free) struct hashmap seen = { 0 };
	uint32_t tid = procfs_find_live_thread(options->pid);

	if (!tid || memory_map_list(tid, WHOLE_MEMORY_MAP(SIZE_MAX), &list))
		return explain_silence(options->pid, err);
	struct files *files = files_create(MAX_MODULE_ID);
	struct root *root = root_open(files_roots(files), tid);
	struct survey survey = {
		.options = options,
		.tid = tid,
		.rules = rule_worker_create(options->debug_dirs, options->debug_dir_count, 0),
		.symbolizer = symbolizer_create(&(struct symbolizer_options){
			.debug_dirs = options->debug_dirs,
			.debug_dir_count = options->debug_dir_count,
			.files_only = true,
		}),
	};

	VEC_FOREACH(region, &list.regions) {
		if (code_region_is_anonymous(region))
			continue;
		struct mapped_file *file = files_open(
			files, &(struct file_search){ .region = region, .tid = tid, .root = root });

		if (!file)
			options->take(&(struct surveyed_module){ region->path, NO_MEANS, NO_MEANS,
								 "", NULL });
		else if (!hashmap_put(&seen, file->module_id, file))
			survey_file(&survey, file, region);
		mapped_file_release(file);
	}
	symbolizer_destroy(survey.symbolizer);
	worker_destroy(survey.rules);
	root_release(root);
	files_destroy(files);
	return 0;
}
