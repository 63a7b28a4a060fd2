#include "capture/waiting_room.h"

#include "base/clock.h"
#include "base/numbers.h"

// The most that a cause may have, by the room that is left. Listings take seconds, and meanwhile
// every new process needs room to wait for its first rules.
static size_t share_of(uint32_t cause, size_t free_bytes)
{
	return cause == CAUSE_LISTING ? free_bytes / 4 : 4 * free_bytes;
}

static size_t time_count(const struct sample *sample)
{
	return sample->times_ns ? sample->count : 0;
}

static size_t sample_bytes(const struct pending_sample *pending)
{
	const struct sample *sample = &pending->sample;

	return sizeof(*pending) + sample->stack_page_count * sizeof(*sample->stack_pages) +
	       (sample->kernel.count + sample->interpreted.count + time_count(sample)) *
		       sizeof(__u64);
}

static size_t bytes_of_cause(const struct waiting_room *room, uint32_t cause)
{
	return (uintptr_t)hashmap_get(&room->bytes_by_cause, cause);
}

// `change` wraps around to take bytes away.
static void charge(struct waiting_room *room, uint32_t cause, size_t change)
{
	size_t bytes = bytes_of_cause(room, cause) + change;

	room->bytes += change;
	if (bytes)
		hashmap_put(&room->bytes_by_cause, cause, (void *)(uintptr_t)bytes);
	else
		hashmap_remove(&room->bytes_by_cause, cause);
}

static const void *append(char **end, const void *bytes, size_t size)
{
	*end += size;
	return size ? memcpy(*end - size, bytes, size) : NULL;
}

static struct pending_sample *copy_sample(const struct pending_sample *pending)
{
	struct pending_sample *copy = mem_resize(NULL, 1, sample_bytes(pending));
	struct sample *sample = &copy->sample;
	char *end = (char *)(copy + 1);

	*copy = *pending;
	sample->record = NULL;
	sample->stack_pages = append(&end, sample->stack_pages,
				     sample->stack_page_count * sizeof(*sample->stack_pages));
	sample->kernel.items =
		append(&end, sample->kernel.items, sample->kernel.count * sizeof(__u64));
	sample->interpreted.items =
		append(&end, sample->interpreted.items, sample->interpreted.count * sizeof(__u64));
	sample->times_ns = append(&end, sample->times_ns, time_count(sample) * sizeof(__u64));
	return copy;
}

struct pending_sample *waiting_room_enter(struct waiting_room *room, struct pending_sample *sample,
					  uint32_t cause)
{
	size_t bytes = sample_bytes(sample);
	size_t free_bytes = room->max_bytes - room->bytes + (sample->is_waiting ? bytes : 0);

	if (sample->is_waiting && sample->cause == cause)
		return sample;
	if (bytes > free_bytes || bytes_of_cause(room, cause) > share_of(cause, free_bytes - bytes))
		return NULL;
	if (sample->is_waiting) {
		charge(room, sample->cause, -bytes);
	} else {
		sample = copy_sample(sample);
		sample->is_waiting = true;
		sample->process->pins++;
		list_append(&room->samples, &sample->link);
	}
	sample->cause = cause;
	charge(room, cause, bytes);
	return sample;
}

void waiting_room_leave(struct waiting_room *room, struct pending_sample *sample)
{
	sample->process->pins--;
	list_remove(&room->samples, &sample->link);
	charge(room, sample->cause, -sample_bytes(sample));
	free(sample);
}

void waiting_room_free(struct waiting_room *room)
{
	hashmap_free(&room->bytes_by_cause);
}

uint64_t waiting_room_oldest_ns(const struct waiting_room *room)
{
	uint64_t oldest_ns = NO_DEADLINE;

	for (struct list_link *link = room->samples.first; link; link = link->next)
		oldest_ns = MIN(oldest_ns,
				LIST_ITEM(link, struct pending_sample, link)->sample.first_ns);
	return oldest_ns;
}
