#include "agent/spool.h"

#include <errno.h>

#include "base/numbers.h"

static void count_evicted(struct spool *spool)
{
	spool->evicted++;
	if (complaint_is_due(&spool->overflowing))
		log_warning("the spool is full, and its oldest windows are dropped unsent. "
			    "Raise --max-spool to outlast longer outages.");
}

static void note_evicted(void *context, const struct window_name *name)
{
	struct spool *spool = context;

	if (spool->taken_state == TAKEN_ON_DISK && !window_name_compare(name, &spool->taken)) {
		spool->taken_state = TAKEN_EVICTED;
		spool->in_memory++;
	} else {
		count_evicted(spool);
	}
}

int spool_open(struct spool *spool, const struct shelf_place *place, size_t max_held_bytes,
	       struct error *err)
{
	const struct shelf_options options = { *place, SPOOLED_SUFFIX, note_evicted, spool,
					       .lists_all = true };

	spool->held.max_bytes = max_held_bytes;
	return shelf_open(&options, &spool->shelf, err);
}

static void free_deferred(struct deferred_window *window)
{
	VEC_FREE(&window->bytes);
	VEC_FREE(&window->deferral.throttled_series);
}

void spool_close(struct spool *spool)
{
	shelf_close(spool->shelf);
	window_queue_free(&spool->held);
	VEC_FOREACH(window, &spool->deferred)
		free_deferred(window);
	VEC_FREE(&spool->deferred);
}

static void note_write_failure(struct spool *spool, struct error *err)
{
	spool->write_failures++;
	error_wrap(err, -EIO, "only the newest unsent windows are kept, in memory");
	complain(&spool->failing, err);
}

void spool_add(struct spool *spool, struct window_file *file)
{
	struct error err = { 0 };
	int ret = shelf_add(spool->shelf, file, &err);

	if (!ret) {
		free(file);
		complaint_end(&spool->failing, "Windows are being spooled again.");
		return;
	}
	size_t dropped = window_queue_push(&spool->held, file);

	spool->in_memory += 1 - dropped;
	spool->unheld += dropped;
	note_write_failure(spool, &err);
}

// Finds the oldest file that is not deferred, and forgets the deferred files that have gone.
static bool find_new_file(struct spool *spool, struct window_name *out)
{
	size_t count;
	const struct shelf_entry *files = shelf_list(spool->shelf, &count);
	size_t first_new = SIZE_MAX;
	size_t next = 0;
	size_t kept = 0;

	VEC_FOREACH(window, &spool->deferred) {
		if (!window->bytes.count) {
			while (next < count &&
			       window_name_compare(&files[next].name, &window->name) < 0) {
				first_new = MIN(first_new, next);
				next++;
			}
			if (next == count ||
			    window_name_compare(&files[next].name, &window->name)) {
				free_deferred(window);
				continue;
			}
			next++;
		}
		spool->deferred.items[kept++] = *window;
	}
	spool->deferred_count = spool->deferred.count = kept;
	first_new = MIN(first_new, next);
	if (first_new < count)
		*out = files[first_new].name;
	return first_new < count;
}

static int read_taken(struct spool *spool, struct buffer *out, struct error *err)
{
	int ret = shelf_read(spool->shelf, &spool->taken, out, err);

	if (ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM)
		return -EAGAIN;
	spool->taken_state = TAKEN_ON_DISK;
	return ret;
}

int spool_take(struct spool *spool, struct buffer *out, struct error *err)
{
	// Those in memory would not outlive the process, so they go first.
	struct window_file *held = window_queue_pop(&spool->held);

	if (!held)
		return find_new_file(spool, &spool->taken) ? read_taken(spool, out, err) : -ENODATA;
	spool->taken_state = TAKEN_IN_MEMORY;
	buffer_put(out, held->bytes, held->size);
	free(held);
	return 0;
}

static void erase_deferred(struct spool *spool, struct deferred_window *window)
{
	spool->deferred_bytes -= window->bytes.count;
	free_deferred(window);
	memmove(window, window + 1,
		(size_t)(VEC_LAST(&spool->deferred) - window) * sizeof(*window));
	spool->deferred_count = --spool->deferred.count;
}

static void insert_deferred(struct spool *spool, struct deferred_window window)
{
	struct deferred_window *at = VEC_GROW(&spool->deferred, 1);

	for (; at > spool->deferred.items && window_name_compare(&at[-1].name, &window.name) > 0;
	     at--)
		*at = at[-1];
	*at = window;
	memset(&at->deferral.throttled_series, 0, sizeof(at->deferral.throttled_series));
	VEC_APPEND(&at->deferral.throttled_series, window.deferral.throttled_series.items,
		   window.deferral.throttled_series.count);
	spool->deferred_bytes += window.bytes.count;
	spool->deferred_count = spool->deferred.count;
}

int spool_take_deferred(struct spool *spool, struct deferred_window *window, struct buffer *out,
			struct error *err)
{
	int ret = 0;

	spool->taken = window->name;
	if (window->bytes.count) {
		spool->taken_state = TAKEN_IN_MEMORY;
		buffer_put(out, window->bytes.items, window->bytes.count);
	} else {
		ret = read_taken(spool, out, err);
	}
	if (ret != -EAGAIN)
		erase_deferred(spool, window);
	return ret;
}

void spool_remove_taken(struct spool *spool)
{
	struct error err = { 0 };

	if (spool->taken_state != TAKEN_ON_DISK) {
		spool->in_memory--;
	} else if (shelf_remove(spool->shelf, &spool->taken, &err)) {
		// Its file stays, and must not be sent again.
		insert_deferred(spool,
				(struct deferred_window){ spool->taken,
							  .deferral.pause.until_ns = NO_DEADLINE });
		complain(&spool->failing, &err);
	}
	spool->taken_state = TAKEN_NONE;
}

// Those in `held` are about to be sent, so the deferred ones make way.
static void defer_in_memory(struct spool *spool, const struct buffer *bytes,
			    const struct deferral *deferral)
{
	struct deferred_window window = { .deferral = *deferral };

	while (spool->deferred_bytes &&
	       spool->deferred_bytes + spool->held.bytes + bytes->count > spool->held.max_bytes) {
		erase_deferred(spool, spool->deferred.items);
		spool->in_memory--;
		spool->unheld++;
	}
	buffer_put(&window.bytes, bytes->items, bytes->count);
	insert_deferred(spool, window);
}

void spool_defer_taken(struct spool *spool, const struct buffer *bytes, bool has_changed,
		       const struct deferral *deferral)
{
	struct error err = { 0 };

	if (spool->taken_state == TAKEN_EVICTED) {
		spool->in_memory--;
		count_evicted(spool);
	} else if (spool->taken_state == TAKEN_IN_MEMORY) {
		defer_in_memory(spool, bytes, deferral);
	} else if (has_changed && shelf_replace(spool->shelf, &spool->taken, bytes, &err)) {
		// The file has samples that the server has counted.
		spool_remove_taken(spool);
		spool->in_memory++;
		defer_in_memory(spool, bytes, deferral);
		note_write_failure(spool, &err);
	} else {
		insert_deferred(spool,
				(struct deferred_window){ spool->taken, .deferral = *deferral });
	}
	spool->taken_state = TAKEN_NONE;
}

uint64_t spool_count(const struct spool *spool)
{
	return shelf_contents(spool->shelf)->count + spool->in_memory;
}
