#include "proc/mapping_budget.h"

#include "base/clock.h"
#include "base/numbers.h"

#define MIN_IDLE_NS (5 * NS_PER_SEC)
// A busy process may always have this many.
#define FEW_MAPPINGS 512

static int compare_activity(const void *a, const void *b)
{
	return COMPARE((*(struct image *const *)b)->active_ns,
		       (*(struct image *const *)a)->active_ns);
}

// A sample that the kernel has walked needs its files open. So the table goes first, and the
// mappings only once the samples up to then have been seen.
void mapping_budget_enforce(const struct hashmap *images, size_t max_bytes, uint64_t before_ns,
			    void (*drop_table)(void *context, uint32_t pid), void *context)
{
	AUTO_VEC VEC(struct image *) running = { 0 };
	size_t bytes = 0;

	HASHMAP_FOREACH(entry, images) {
		struct image *image = entry->value;

		if (image->ended_ns != NO_DEADLINE || !image->space->current.count)
			continue;
		VEC_PUSH(&running, image);
		bytes += image_memory(image);
	}
	if (bytes <= max_bytes)
		return;
	VEC_SORT(&running, compare_activity);
	for (size_t i = running.count; i-- && bytes > max_bytes;) {
		struct image *image = running.items[i];

		if (image->active_ns + MIN_IDLE_NS > before_ns)
			break;
		bytes -= image_memory(image);
		if (!image->dozing_ns) {
			drop_table(context, image->pid);
			// A sample may be in flight.
			image->dozing_ns = monotonic_ns() + NS_PER_MS;
		} else if (image->dozing_ns < before_ns && !image->pins) {
			image_drop_mappings(image);
		}
	}
	for (size_t i = 0; i < running.count && bytes > max_bytes; i++) {
		struct image *image = running.items[i];
		size_t count = image->space->current.count;

		if (count <= FEW_MAPPINGS || image->dozing_ns)
			continue;
		bytes -= MIN(bytes, image_memory(image));
		drop_table(context, image->pid);
		image_make_sparse(image, monotonic_ns(), FEW_MAPPINGS);
	}
}
