#include "capture/windows.h"

#include "base/numbers.h"

// Entries of a dictionary do not age out one by one. A new window starts a new dictionary instead.
#define MAX_DICTIONARY_AGE_NS (300 * NS_PER_SEC)

static void window_destroy(struct window *window)
{
	dictionary_release(window->dictionary);
	pool_free(&window->keys);
	VEC_FREE(&window->values);
	free(window);
}

void windows_free(struct windows *windows)
{
	if (windows->open)
		window_destroy(windows->open);
	VEC_FOREACH(window, &windows->closed)
		window_destroy(*window);
	VEC_FREE(&windows->closed);
}

void windows_open(struct windows *windows, uint64_t start_ns)
{
	struct dictionary *last = windows->open ? windows->open->dictionary : NULL;
	bool goes_on = last && dictionary_memory(last) <= windows->options.dictionary_bytes &&
		       start_ns < last->created_ns + MAX_DICTIONARY_AGE_NS;

	windows->open = NEW(struct window);
	*windows->open = (struct window){
		.dictionary = goes_on ? dictionary_hold(last)
				      : dictionary_create(&windows->options.dictionary),
		.start_ns = start_ns,
		.start_since_1970_ns =
			(int64_t)(clock_ns(CLOCK_REALTIME) - (monotonic_ns() - start_ns)),
	};
	windows->inherited_bytes = goes_on ? dictionary_memory(last) : 0;
}

static size_t open_bytes(const struct windows *windows)
{
	const struct window *window = windows->open;

	return dictionary_memory(window->dictionary) - windows->inherited_bytes +
	       pool_memory(&window->keys) + window->values.count * sizeof(struct window_value);
}

static void add_value(struct window *window, struct window_key key, struct window_value value)
{
	uint32_t index = pool_add(&window->keys, &key, sizeof(key));

	if (index == window->values.count)
		VEC_PUSH(&window->values, { 0 });
	window->values.items[index].count += value.count;
	window->values.items[index].weight += value.weight;
	window->counts.samples += value.count;
	window->weights.samples += value.weight;
}

static void add_to_totals(struct sample_totals *totals, const struct sample *sample,
			  uint64_t amount)
{
	totals->ends[sample->end] += amount;
	totals->walked_in_kernel += sample->walker == WALKER_KERNEL ? amount : 0;
	totals->finished_in_userspace += sample->walker == WALKER_USERSPACE ? amount : 0;
}

void windows_add(struct windows *windows, const struct sample *given)
{
	struct window *window = windows->open;
	struct sample sample = *given;
	struct window_value value = { sample.count, sample.weight };
	size_t bytes = open_bytes(windows);

	if (bytes / 2 > windows->options.window_bytes) {
		windows_add_lost(windows, sample.source, LOST_MEMORY_BUDGET, value);
		return;
	}
	// The user frames would seem to have called the last kernel frame that fitted.
	if (sample.kernel.count >= windows->options.kernel_depth) {
		sample.user.count = 0;
		sample.end = END_DEPTH_LIMIT;
	}
	if (bytes > windows->options.window_bytes &&
	    !dictionary_has_stack(window->dictionary, &sample)) {
		sample.kernel.count = MIN(sample.kernel.count, 1);
		sample.user.count = MIN(sample.user.count, 1 - sample.kernel.count);
		sample.end = END_MEMORY_BUDGET;
	}
	struct window_key key = { .source = sample.source };

	key.ids.stack = dictionary_add_stack(window->dictionary, &sample);
	key.ids.labels = dictionary_add_labels(window->dictionary, &sample);
	add_value(window, key, value);
	add_to_totals(&window->counts, &sample, value.count);
	add_to_totals(&window->weights, &sample, value.weight);
}

void windows_add_lost(struct windows *windows, uint32_t source, enum lost_reason reason,
		      struct window_value lost)
{
	struct window *window = windows->open;

	if (!lost.count)
		return;
	add_value(window,
		  (struct window_key){ { .stack = window->dictionary->lost_stack }, source }, lost);
	window->counts.lost[reason] += lost.count;
	window->weights.lost[reason] += lost.weight;
}

void windows_close(struct windows *windows, uint64_t end_ns, uint32_t main_module_id, bool is_last)
{
	struct window *window = windows->open;
	size_t backlog_bytes = 0;

	window->number = locations_end_window(window->dictionary->locations);
	window->end_ns = end_ns;
	window->main_module_id = main_module_id;
	window->bytes = open_bytes(windows);
	// The window that closes now may always wait for its names.
	for (size_t i = windows->closed.count; i--;) {
		backlog_bytes += windows->closed.items[i]->bytes;
		windows->closed.items[i]->stops_waiting |=
			backlog_bytes > windows->options.backlog_bytes;
	}
	VEC_PUSH(&windows->closed, window);
	if (is_last)
		windows->open = NULL;
	else
		windows_open(windows, end_ns);
}

struct capture_result *windows_take_result(struct windows *windows)
{
	struct window **closed = windows->closed.items;
	struct window *window = windows->closed.count ? closed[0] : NULL;

	if (!window || (!window->stops_waiting &&
			locations_have_pending(window->dictionary->locations, window->number)))
		return NULL;
	struct capture_result *result =
		window_make_result(window, windows->options.sources, windows->options.period_ns);

	window_destroy(window);
	memmove((void *)closed, (void *)(closed + 1),
		--windows->closed.count * sizeof(struct window *));
	return result;
}
