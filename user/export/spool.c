#include "export/spool.h"

int spool_open(struct spool *spool, const char *option, const struct folder_options *options,
	       size_t max_memory_bytes, struct error *err)
{
	*spool = (struct spool){ .option = option, .max_memory_bytes = max_memory_bytes };
	return window_folder_open(&spool->folder, options, SPOOLED_SUFFIX, SIZE_MAX, err);
}

static void free_window(struct spooled_window *window)
{
	VEC_FREE(&window->bytes);
	VEC_FREE(&window->throttled_series);
	*window = (struct spooled_window){ 0 };
}

void spool_close(struct spool *spool)
{
	window_folder_close(&spool->folder);
	VEC_FOREACH(window, &spool->waiting)
		free_window(window);
	VEC_FREE(&spool->waiting);
}

static void update_counts(struct spool *spool)
{
	uint64_t in_memory = spool->taken.bytes.count && !spool->taken.is_on_disk;
	uint64_t deferred = 0;

	VEC_FOREACH(window, &spool->waiting) {
		in_memory += !window->is_on_disk;
		deferred += window->is_deferred;
	}
	spool->in_memory = in_memory;
	spool->deferred = deferred;
}

static void insert(struct spool *spool, struct spooled_window window)
{
	struct spooled_window *at = VEC_GROW(&spool->waiting, 1);

	for (; at > spool->waiting.items && window_name_compare(&at[-1].name, &window.name) > 0;
	     at--)
		*at = at[-1];
	*at = window;
}

static void erase(struct spool *spool, struct spooled_window *window)
{
	memmove(window, window + 1, (size_t)(VEC_LAST(&spool->waiting) - window) * sizeof(*window));
	spool->waiting.count--;
}

// Drops the oldest windows in memory until this one fits.
static void keep_in_memory(struct spool *spool, struct spooled_window added)
{
	size_t bytes = added.bytes.count;

	for (size_t i = spool->waiting.count; i--;) {
		struct spooled_window *window = &spool->waiting.items[i];

		bytes += window->bytes.count;
		if (!window->is_on_disk && bytes > spool->max_memory_bytes) {
			free_window(window);
			erase(spool, window);
			spool->results[WINDOW_NO_ROOM]++;
		}
	}
	added.is_on_disk = false;
	added.name.sequence = 0;
	insert(spool, added);
}

static void note_write_failure(struct spool *spool, struct error *err)
{
	spool->write_failures++;
	error_wrap(err, -EIO, "only the newest unsent windows are kept, in memory");
	log_failure(&spool->failing, err);
}

static void note_evicted(struct spool *spool, uint64_t count)
{
	spool->results[WINDOW_SPOOL_FULL] += count;
	if (count && log_limit_allows(&spool->overflowing))
		log_warning("the spool is full, and its oldest windows are dropped unsent. "
			    "Raise --max-%s to outlast longer outages.",
			    spool->option);
}

void spool_add(struct spool *spool, const struct window_file *file)
{
	struct error err = { 0 };
	uint64_t evicted_before = spool->folder.evicted;
	int ret = window_folder_add(&spool->folder, file, &err);
	uint64_t evicted = spool->folder.evicted - evicted_before;

	// The window that is being sent is not lost with its file, unless it has to be deferred.
	if (evicted && spool->taken.is_on_disk &&
	    window_name_compare(&spool->taken.name, &spool->folder.last_evicted) <= 0) {
		spool->taken.is_on_disk = false;
		spool->taken_was_evicted = true;
		evicted--;
	}
	note_evicted(spool, evicted);
	if (ret) {
		struct spooled_window window = { .name.start_ms =
							 file->time_ns / (int64_t)NS_PER_MS };

		buffer_put(&window.bytes, file->bytes, file->size);
		keep_in_memory(spool, window);
		note_write_failure(spool, &err);
	} else {
		log_recovery(&spool->failing, "Windows are being spooled again.");
	}
	update_counts(spool);
}

// Walks the two sorted lists together. It forgets the windows whose files have gone, and adds the
// oldest file that has no window.
void spool_refresh(struct spool *spool)
{
	// After a failure there are no files, and the next spool_add() reports why.
	window_folder_refresh(&spool->folder, NULL);
	const struct folder_entry *files = spool->folder.oldest.items;
	size_t count = spool->folder.oldest.count;
	size_t first_new = SIZE_MAX;
	size_t next = 0;
	size_t kept = 0;

	VEC_FOREACH(window, &spool->waiting) {
		const struct window_name *name = &window->name;

		if (window->is_on_disk) {
			for (; next < count && window_name_compare(&files[next].name, name) < 0;
			     next++)
				first_new = MIN(first_new, next);
			if (next == count || window_name_compare(&files[next].name, name)) {
				free_window(window);
				continue;
			}
			next++;
		}
		spool->waiting.items[kept++] = *window;
	}
	spool->waiting.count = kept;
	first_new = MIN(first_new, next);
	if (first_new < count)
		insert(spool, (struct spooled_window){ files[first_new].name, .is_on_disk = true });
	update_counts(spool);
}

int spool_take(struct spool *spool, struct spooled_window *window, struct error *err)
{
	int ret = window->is_on_disk
			  ? window_folder_read(&spool->folder, &window->name, &window->bytes, err)
			  : 0;

	if (ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM)
		return -EAGAIN;
	spool->taken = *window;
	spool->taken_was_evicted = false;
	erase(spool, window);
	update_counts(spool);
	return ret;
}

static void delete_taken_file(struct spool *spool)
{
	struct error err = { 0 };

	if (!spool->taken.is_on_disk ||
	    !window_folder_remove(&spool->folder, &spool->taken.name, &err))
		return;
	// The file stays, and must not be sent again.
	insert(spool,
	       (struct spooled_window){ spool->taken.name, .is_on_disk = true, .is_deferred = true,
					.pause.until_ns = NO_DEADLINE });
	log_failure(&spool->failing, &err);
}

void spool_remove_taken(struct spool *spool, enum window_result result)
{
	delete_taken_file(spool);
	free_window(&spool->taken);
	update_counts(spool);
	spool->results[result]++;
}

void spool_defer_taken(struct spool *spool, bool has_changed)
{
	struct spooled_window *taken = &spool->taken;
	struct error err = { 0 };

	taken->is_deferred = true;
	if (spool->taken_was_evicted) {
		free_window(taken);
		note_evicted(spool, 1);
	} else if (!taken->is_on_disk) {
		keep_in_memory(spool, *taken);
	} else if (has_changed &&
		   window_folder_replace(&spool->folder, &taken->name, &taken->bytes, &err)) {
		// The old file has samples that the server has already counted.
		delete_taken_file(spool);
		keep_in_memory(spool, *taken);
		note_write_failure(spool, &err);
	} else {
		VEC_FREE(&taken->bytes);
		insert(spool, *taken);
	}
	*taken = (struct spooled_window){ 0 };
	update_counts(spool);
}
