#include "agent/spool.h"

#include <errno.h>

#include "base/numbers.h"

static void note_evicted(void *context, const struct window_name *name)
{
	struct spool *spool = context;

	if (spool->is_taken_on_disk && !memcmp(name, &spool->taken, sizeof(*name))) {
		spool->is_taken_on_disk = false;
		spool->in_memory++;
		return;
	}
	spool->evicted++;
	if (complaint_is_due(&spool->overflowing))
		log_warning("the spool is full, and its oldest windows are dropped unsent. "
			    "Raise --max-spool to outlast longer outages.");
}

int spool_open(struct spool *spool, const struct shelf_place *place, size_t max_held_bytes,
	       struct error *err)
{
	spool->held.max_bytes = max_held_bytes;
	return shelf_open(&(struct shelf_options){ *place, SPOOLED_SUFFIX, note_evicted, spool },
			  &spool->shelf, err);
}

void spool_close(struct spool *spool)
{
	shelf_close(spool->shelf);
	window_queue_free(&spool->held);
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
	spool->write_failures++;
	error_wrap(&err, ret, "only the newest unsent windows are kept, in memory");
	complain(&spool->failing, &err);
}

int spool_take(struct spool *spool, struct buffer *out, struct error *err)
{
	// Those in memory would not outlive the process, so they go first.
	struct window_file *held = window_queue_pop(&spool->held);

	spool->is_taken_on_disk = false;
	if (held) {
		buffer_put(out, held->bytes, held->size);
		free(held);
		return 0;
	}
	if (!shelf_find(spool->shelf, MAX(spool->first_sequence, spool->aside_sequence),
			&spool->taken) &&
	    !shelf_find(spool->shelf, spool->first_sequence, &spool->taken))
		return -ENODATA;
	int ret = shelf_read(spool->shelf, &spool->taken, out, err);

	spool->is_taken_on_disk = ret != -EMFILE && ret != -ENFILE && ret != -ENOMEM;
	return spool->is_taken_on_disk ? ret : -EAGAIN;
}

bool spool_set_taken_aside(struct spool *spool)
{
	struct window_name later;

	if (!spool->is_taken_on_disk ||
	    !shelf_find(spool->shelf, spool->taken.sequence + 1, &later))
		return false;
	spool->aside_sequence = later.sequence;
	spool->is_taken_on_disk = false;
	return true;
}

void spool_remove_taken(struct spool *spool)
{
	struct error err = { 0 };

	if (!spool->is_taken_on_disk) {
		spool->in_memory--;
	} else if (shelf_remove(spool->shelf, &spool->taken, &err)) {
		spool->first_sequence = spool->taken.sequence + 1;
		complain(&spool->failing, &err);
	}
	spool->aside_sequence = 0;
	spool->is_taken_on_disk = false;
}

uint64_t spool_count(const struct spool *spool)
{
	return shelf_contents(spool->shelf)->count + spool->in_memory;
}
