#include "store/store.h"

#include "base/log_limit.h"
#include "format/metrics.h"
#include "store/window_thread.h"

#define MAX_LISTED_FILES 1024

enum result {
	RESULT_WRITTEN,
	RESULT_DISK_FULL,
	RESULT_WRITE_FAILED,
	RESULT_DISK_SLOW,
	RESULT_COUNT,
};

struct store {
	struct window_thread thread;
	struct window_folder folder;
	struct log_limit failing;
	struct log_limit slow;
	_Atomic uint64_t results[RESULT_COUNT];
};

static void *run(void *argument)
{
	struct store *store = argument;

	for (struct window_file *file; (file = window_thread_next(&store->thread, NO_DEADLINE));) {
		struct error err = { 0 };
		int ret = window_folder_add(&store->folder, file, &err);

		free(file);
		if (!ret) {
			store->results[RESULT_WRITTEN]++;
			log_recovery(&store->failing, "Windows are being stored again.");
			continue;
		}
		store->results[ret == -ENOSPC ? RESULT_DISK_FULL : RESULT_WRITE_FAILED]++;
		error_wrap(&err, ret, "a window is lost");
		log_failure(&store->failing, &err);
	}
	return NULL;
}

int store_create(const struct folder_options *options, size_t max_queue_bytes, struct store **out,
		 struct error *err)
{
	struct store *store = NEW(struct store);
	int ret = window_folder_open(&store->folder, options, STORED_SUFFIX, MAX_LISTED_FILES, err);

	ret = ret ?: window_thread_start(&store->thread, max_queue_bytes, run, store, err);
	if (ret)
		store_finish(store, 0);
	else
		*out = store;
	return ret;
}

bool store_finish(struct store *store, uint64_t deadline_ns)
{
	if (!store)
		return true;
	if (!window_thread_stop(&store->thread, deadline_ns))
		return false;
	window_folder_close(&store->folder);
	free(store);
	return true;
}

void store_add(struct store *store, struct window_file *file)
{
	size_t dropped = window_thread_submit(&store->thread, file);

	store->results[RESULT_DISK_SLOW] += dropped;
	if (dropped && log_limit_allows(&store->slow))
		log_warning("windows are lost because the disk does not keep up. "
			    "Check it, or name another with --dir.");
}

void store_write_metrics(const struct store *store, struct buffer *out)
{
	static const char *const results[RESULT_COUNT] = { "written", "disk_full", "write_failed",
							   "disk_slow" };

	metric_results(out, "store_windows_total", "Windows for --dir, by what became of them.",
		       results, store->results, RESULT_COUNT);
	metric(out, "store_deleted_total", "Old windows that made way.", store->folder.evicted);
	metric(out, "store_files", "Windows in --dir.", store->folder.count);
	metric(out, "store_bytes", "Disk space of the windows in --dir.", store->folder.bytes);
}
