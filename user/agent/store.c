#include "agent/store.h"

#include "agent/complaint.h"
#include "agent/courier.h"
#include "agent/exposition.h"
#include "base/scope.h"

enum fate {
	FATE_WRITTEN,
	FATE_DISK_FULL,
	FATE_WRITE_FAILED,
	FATE_DISK_SLOW,
	FATE_COUNT,
};

struct store {
	struct courier courier;
	struct shelf *shelf;
	struct complaint failing;
	struct complaint slow;
	_Atomic uint64_t fates[FATE_COUNT];
	_Atomic uint64_t deleted;
};

static void count_deleted(void *context, const struct window_name *name)
{
	(void)name;
	((struct store *)context)->deleted++;
}

static void *run(void *argument)
{
	struct store *store = argument;

	for (struct window_file *file; (file = courier_take(&store->courier, NO_DEADLINE));) {
		struct error err = { 0 };
		int ret = shelf_add(store->shelf, file, &err);

		free(file);
		if (!ret) {
			store->fates[FATE_WRITTEN]++;
			complaint_end(&store->failing, "Windows are being stored again.");
			continue;
		}
		store->fates[ret == -ENOSPC ? FATE_DISK_FULL : FATE_WRITE_FAILED]++;
		error_wrap(&err, ret, "a window is lost");
		complain(&store->failing, &err);
	}
	return NULL;
}

int store_create(const struct shelf_place *place, size_t max_waiting_bytes, struct store **out,
		 struct error *err)
{
	struct store *store = NEW(struct store);
	const struct shelf_options options = { *place, STORED_SUFFIX, count_deleted,
					       .context = store };
	int ret = shelf_open(&options, &store->shelf, err);

	ret = ret ?: courier_start(&store->courier, max_waiting_bytes, run, store, err);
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
	if (!courier_dismiss(&store->courier, deadline_ns))
		return false;
	shelf_close(store->shelf);
	free(store);
	return true;
}

void store_add(struct store *store, const struct window_file *file)
{
	size_t dropped = courier_give(&store->courier, file);

	store->fates[FATE_DISK_SLOW] += dropped;
	if (dropped && complaint_is_due(&store->slow))
		log_warning("windows are lost because the disk does not keep up. "
			    "Check it, or name another with --dir.");
}

void store_expose(const struct store *store, struct buffer *out)
{
	static const char *const fates[FATE_COUNT] = { "written", "disk_full", "write_failed",
						       "disk_slow" };
	const struct shelf_contents *contents = shelf_contents(store->shelf);

	expose_results(out, "store_windows_total", "Windows for --dir, by what became of them.",
		       fates, store->fates, FATE_COUNT);
	expose(out, "store_deleted_total", "Old windows that made way.", store->deleted);
	expose(out, "store_files", "Windows in --dir.", contents->count);
	expose(out, "store_bytes", "Disk space of the windows in --dir.", contents->bytes);
}
