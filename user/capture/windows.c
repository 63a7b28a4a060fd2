#include "capture/windows.h"

#include "base/numbers.h"
#include "profile/labels.h"

// Entries of a dictionary do not age out one by one. A new window starts a new dictionary instead.
#define MAX_DICTIONARY_AGE_NS (300 * NS_PER_SEC)

static void window_destroy(struct window *window)
{
	dictionary_release(window->dictionary);
	pool_free(&window->keys);
	VEC_FREE(&window->values);
	VEC_FREE(&window->timeline.spans);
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

static int64_t since_1970_ms(const struct window *window, uint64_t time_ns)
{
	return (window->start_since_1970_ns + (int64_t)(time_ns - window->start_ns)) /
	       (int64_t)NS_PER_MS;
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
	if (windows->options.max_spans)
		windows->open->timeline =
			(struct timeline){ .start_ms = since_1970_ms(windows->open, start_ns),
					   .end_ms = INT64_MAX,
					   .resolution_ms = 1 };
	windows->inherited_bytes = goes_on ? dictionary_memory(last) : 0;
}

static size_t open_bytes(const struct windows *windows)
{
	const struct window *window = windows->open;

	return dictionary_memory(window->dictionary) - windows->inherited_bytes +
	       pool_memory(&window->keys) + window->values.count * sizeof(struct sample_value);
}

static void add_times(struct windows *windows, uint32_t index, const struct sample *sample)
{
	struct window *window = windows->open;
	int64_t first_ms = since_1970_ms(window, sample->first_ns);
	int64_t length_ms = since_1970_ms(window, sample->last_ns) - first_ms + 1;

	for (uint64_t i = 0; sample->times_ns && i < sample->count; i++)
		timeline_add(&window->timeline,
			     (struct span){ since_1970_ms(window, sample->times_ns[i]), 1, index,
					    sample->weight / sample->count ?: 1 });
	if (!sample->times_ns)
		timeline_add(&window->timeline,
			     (struct span){ first_ms, (uint32_t)CLAMP(length_ms, 1, UINT32_MAX),
					    index, sample->weight ?: 1 });
	timeline_fit(&window->timeline, windows->options.max_spans, window->values.count);
}

// `sample` gives the times, the count and the weight.
static void add_value(struct windows *windows, struct window_key key, const struct sample *sample,
		      uint64_t events)
{
	struct window *window = windows->open;
	uint32_t index = pool_add(&window->keys, &key, sizeof(key));

	if (index == window->values.count)
		VEC_PUSH(&window->values, { 0 });
	window->values.items[index].count += sample->count;
	window->values.items[index].events += events;
	window->values.items[index].weight += sample->weight;
	window->counts.samples += sample->count;
	window->weights.samples += sample->weight;
	if (timeline_exists(&window->timeline))
		add_times(windows, index, sample);
}

// NULL if the capture has one event.
static const char *event_of(const struct windows *windows, uint32_t source)
{
	const struct event_list *events = windows->options.events;

	return events->events.count > 1 ? events->sources.items[source].event : NULL;
}

static void add_lost(struct windows *windows, enum lost_reason reason, const struct sample *sample,
		     uint64_t events)
{
	struct window *window = windows->open;
	struct window_key key = { { window->dictionary->lost_stack, 0 },
				  .source = (uint16_t)sample->source };

	if (event_of(windows, sample->source))
		key.ids.labels = labels_with(window->dictionary->profile, 0, LABEL_EVENT,
					     event_of(windows, sample->source));
	add_value(windows, key, sample, events);
	window->counts.lost[reason] += sample->count;
	window->weights.lost[reason] += sample->weight;
}

static void add_to_totals(struct sample_totals *totals, const struct held_sample *held,
			  uint64_t amount)
{
	totals->ends[held->end] += amount;
	totals->walked_in_kernel += held->walker == WALKER_KERNEL ? amount : 0;
	totals->finished_in_userspace += held->walker == WALKER_USERSPACE ? amount : 0;
}

// Gives ids to the sample's stack, and to its labels with each of those states.
static struct held_sample place(struct windows *windows, const struct sample *given,
				const char *const *states, size_t state_count)
{
	struct dictionary *dictionary = windows->open->dictionary;
	struct sample_label labels[MAX_SAMPLE_LABELS];
	struct sample sample = *given;
	size_t bytes = open_bytes(windows);

	if (bytes / 2 > windows->options.window_bytes)
		return (struct held_sample){ sample.source, .end = END_COUNT,
					     .time_ns = sample.first_ns };
	// The user frames would seem to have called the last kernel frame that fitted.
	if (sample.kernel.count >= windows->options.kernel_depth) {
		sample.user.count = 0;
		sample.end = END_DEPTH_LIMIT;
	}
	if (bytes > windows->options.window_bytes && !dictionary_has_stack(dictionary, &sample)) {
		sample.above.count = sample.above.count == 1;
		sample.kernel.count = MIN(sample.kernel.count, 1);
		sample.user.count = MIN(sample.user.count, 1 - sample.kernel.count);
		sample.end = END_MEMORY_BUDGET;
	}
	struct held_sample held = { sample.source, dictionary_add_stack(dictionary, &sample),
				    .end = sample.end, .walker = sample.walker,
				    .time_ns = sample.first_ns };

	for (size_t i = 0; i < given->label_count; i++)
		labels[i] = given->labels[i];
	sample.labels = labels;
	sample.label_count += 2;
	labels[given->label_count] =
		(struct sample_label){ LABEL_EVENT, event_of(windows, sample.source) };
	for (size_t i = 0; i < state_count; i++) {
		labels[given->label_count + 1] = (struct sample_label){ "state", states[i] };
		held.labels[i] = dictionary_add_labels(dictionary, &sample);
	}
	return held;
}

static void add_placed(struct windows *windows, const struct held_sample *held, bool is_in_use,
		       const struct sample *sample, uint64_t events)
{
	if (held->end == END_COUNT) {
		add_lost(windows, LOST_MEMORY_BUDGET, sample, events);
		return;
	}
	add_value(windows,
		  (struct window_key){ { held->stack, held->labels[is_in_use] },
				       (uint16_t)held->source,
				       is_in_use },
		  sample, events);
	add_to_totals(&windows->open->counts, held, sample->count);
	add_to_totals(&windows->open->weights, held, sample->weight);
}

void windows_add(struct windows *windows, const struct sample *given)
{
	struct held_sample held = place(windows, given, (const char *const[]){ NULL }, 1);

	add_placed(windows, &held, false, given, given->count * (given->scale ?: 1));
}

struct held_sample windows_hold(struct windows *windows, const struct sample *sample)
{
	return place(windows, sample, (const char *const[]){ "freed", "in_use" }, 2);
}

void windows_add_held(struct windows *windows, const struct held_sample *held, bool is_in_use,
		      struct sample_value value)
{
	add_placed(windows, held, is_in_use,
		   &(struct sample){ .source = held->source,
				     .count = value.count,
				     .weight = value.weight,
				     .first_ns = held->time_ns,
				     .last_ns = held->time_ns },
		   value.events);
}

void windows_add_lost(struct windows *windows, uint32_t source, enum lost_reason reason,
		      struct sample_value lost, uint64_t since_ns)
{
	if (lost.count)
		add_lost(windows, reason,
			 &(struct sample){ .source = source,
					   .count = lost.count,
					   .weight = lost.weight,
					   .first_ns = since_ns,
					   .last_ns = monotonic_ns() },
			 lost.events);
}

void windows_close(struct windows *windows, uint64_t end_ns, uint32_t main_module_id, bool is_last)
{
	struct window *window = windows->open;
	size_t backlog_bytes = 0;

	window->number = locations_end_window(window->dictionary->locations);
	window->end_ns = end_ns;
	window->timeline.end_ms = since_1970_ms(window, MAX(end_ns, window->start_ns)) + 1;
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
		window_make_result(window, windows->options.events, windows->options.period_ns);

	window_destroy(window);
	memmove((void *)closed, (void *)(closed + 1),
		--windows->closed.count * sizeof(struct window *));
	return result;
}
