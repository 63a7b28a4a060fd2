#include "capture/window.h"

#include "base/numbers.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/prune.h"
#include "profile/sample_types.h"

// While a profile is being made, its first two sample types are each sample's count and weight.
#define OWN_TYPES 2

static void add_header(struct profile *profile, const struct window *window,
		       const struct event_list *events, uint64_t period_ns)
{
	const struct event *timed = event_list_find_timed(events, true);

	for (size_t i = 0; i < OWN_TYPES; i++)
		VEC_PUSH(&profile->sample_types, { 0 });
	VEC_FOREACH(column, &events->sample_types) {
		uint32_t type = profile_add_string(profile, column->type);

		VEC_PUSH(&profile->sample_types,
			 { type, profile_add_string(profile, column->unit) });
	}
	if (events->default_type)
		profile->default_sample_type = profile_add_string(profile, events->default_type);
	else if (!timed || events->events.count > 1)
		profile->default_sample_type = VEC_LAST(&profile->sample_types)->type;
	profile->period_type =
		profile->sample_types
			.items[OWN_TYPES + (timed ?: VEC_LAST(&events->events))->last_type];
	profile->period = timed ? (int64_t)period_ns : 1;
	profile->time_ns = window->start_since_1970_ns;
	profile->duration_ns =
		(int64_t)(MAX(window->end_ns, window->start_ns + 1) - window->start_ns);
}

// `rest_ns` carries what is left of a period on to the next sample.
static uint64_t measure(enum measure what, struct sample_value value, bool is_in_use,
			uint64_t period_ns, uint64_t *rest_ns)
{
	switch (what) {
	case MEASURE_COUNT:
		return value.count;
	case MEASURE_EVENTS:
	case MEASURE_EVENTS_IN_USE:
		return what == MEASURE_EVENTS || is_in_use ? value.events : 0;
	case MEASURE_WEIGHT:
	case MEASURE_WEIGHT_IN_USE:
		return what == MEASURE_WEIGHT || is_in_use ? value.weight : 0;
	case MEASURE_PERIODS:
		value.weight += *rest_ns;
		*rest_ns = value.weight % period_ns;
		return value.weight / period_ns;
	default:
		return 0;
	}
}

static void copy_samples(const struct window *window, const struct event_list *events,
			 uint64_t period_ns, struct copier *copier)
{
	AUTO_FREE uint32_t *indexes = mem_alloc(window->values.count, sizeof(*indexes));
	uint64_t rest_ns = period_ns / 2;

	for (uint32_t i = 0; i < window->values.count; i++) {
		const struct window_key *key = pool_get(&window->keys, i);
		struct sample_value value = window->values.items[i];
		int64_t values[OWN_TYPES + MAX_SAMPLE_TYPES] = { (int64_t)value.count,
								 (int64_t)value.weight };
		struct profile_sample sample = { .stack = copy_stack(copier, key->ids.stack) };

		sample.labels = copy_labels(copier, key->ids.labels);
		for (size_t type = 0; type < events->sample_types.count; type++)
			values[OWN_TYPES + type] =
				(int64_t)measure(events->sources.items[key->source].measures[type],
						 value, key->is_in_use, period_ns, &rest_ns);
		indexes[i] = profile_add_sample(copier->to, sample, values);
	}
	if (timeline_exists(&window->timeline))
		timeline_append(&copier->to->timeline, &window->timeline, indexes);
}

struct module_tally {
	struct module_summary summary;
	uint32_t last_sample; // that counted, plus one
	uint32_t last_unnamed_sample;
};

// `tallies` has one for each mapping of the dictionary.
static void tally_sample(const struct window *window, uint32_t sample, struct copier *copier,
			 struct module_tally *tallies, struct capture_result *result)
{
	const struct window_key *key = pool_get(&window->keys, sample);
	struct sample_value value = window->values.items[sample];
	bool is_innermost = true;
	size_t depth;
	AUTO_FREE uint32_t *locations = profile_stack(copier->from, key->ids.stack, &depth);

	for (const uint32_t *stack = locations; depth; depth--, stack++) {
		const struct location_note *note =
			locations_note(window->dictionary->locations, *stack);

		if (note->module_mapping == NO_MAPPING)
			continue;
		const struct profile_mapping *mapping =
			&copier->from->mappings.items[note->module_mapping];
		struct module_tally *tally = &tallies[note->module_mapping];
		struct module_summary *summary = &tally->summary;

		summary->unnamed_self_ns += is_innermost && !note->is_named ? value.weight : 0;
		is_innermost = false;
		result->frames += value.count;
		result->frames_named += note->is_named ? value.count : 0;
		// A summary's origin explains the frames that have no names, if there are any.
		if (!tally->last_sample || (!note->is_named && !tally->last_unnamed_sample)) {
			summary->path = copy_string(copier, mapping->path);
			summary->build_id = copy_string(copier, mapping->build_id);
			summary->origin = copy_string(copier, note->origin);
			summary->remedy = copy_string(copier, note->remedy);
		}
		if (tally->last_sample <= sample)
			summary->samples += value.count;
		tally->last_sample = sample + 1;
		if (!note->is_named && tally->last_unnamed_sample <= sample) {
			summary->unnamed_samples += value.count;
			summary->unnamed_ns += value.weight;
			tally->last_unnamed_sample = sample + 1;
		}
	}
}

static int compare_summaries(const void *a, const void *b)
{
	const struct module_summary *left = a;
	const struct module_summary *right = b;

	return COMPARE(right->samples, left->samples) ?: COMPARE(left->path, right->path);
}

static void summarize_modules(const struct window *window, struct copier *copier,
			      struct capture_result *result)
{
	AUTO_FREE struct module_tally *tallies =
		mem_alloc(copier->from->mappings.count, sizeof(*tallies));

	for (uint32_t sample = 0; sample < window->values.count; sample++)
		tally_sample(window, sample, copier, tallies, result);
	for (size_t i = 0; i < copier->from->mappings.count; i++) {
		if (tallies[i].summary.samples)
			VEC_PUSH(&result->modules, tallies[i].summary);
	}
	VEC_SORT(&result->modules, compare_summaries);
}

// Readers take the first mapping for the main binary. Without a target's own program, the hottest
// program will do, or else the hottest library.
static uint32_t hottest_file_mapping(const struct capture_result *result)
{
	const struct profile *profile = result->profile;
	uint32_t hottest = 0; // its path

	VEC_FOREACH(module, &result->modules) {
		const char *path = profile_string(profile, module->path);

		if (*path == '/' && (!hottest || (strstr(profile_string(profile, hottest), ".so") &&
						  !strstr(path, ".so"))))
			hottest = module->path;
	}
	VEC_FOREACH(mapping, &profile->mappings) {
		if (mapping->path == hottest)
			return (uint32_t)(mapping - profile->mappings.items);
	}
	return NO_MAPPING;
}

// Pruning makes a stack whole if it was cut only above its goroutine's entry.
static void recount_ends(const struct profile *profile, size_t type, uint64_t *ends)
{
	uint64_t still_cut[END_COUNT] = { 0 };

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		const char *reason = label_text(profile, profile_sample(profile, sample)->labels,
						LABEL_TRUNCATED);

		for (enum stack_end end = END_DEPTH_LIMIT; *reason && end < END_COUNT; end++) {
			if (!strcmp(reason, stack_end_name(end)))
				still_cut[end] += (uint64_t)profile_values(profile, sample)[type];
		}
	}
	for (enum stack_end end = END_DEPTH_LIMIT; end < END_COUNT; end++) {
		ends[END_COMPLETE] += ends[end] - still_cut[end];
		ends[end] = still_cut[end];
	}
}

struct capture_result *window_make_result(const struct window *window,
					  const struct event_list *events, uint64_t period_ns)
{
	struct locations *locations = window->dictionary->locations;
	struct capture_result *result = NEW(struct capture_result);
	struct profile *profile = profile_create();
	AUTO(copier_free)
	struct copier copier = { .from = window->dictionary->profile, .to = profile };

	*result = (struct capture_result){
		.profile = profile,
		.totals = window->counts,
		.times = window->weights,
		.names_shed = locations_have_pending(locations, window->number),
	};
	locations_stop_waiting(locations, window->number);
	add_header(profile, window, events, period_ns);
	uint32_t main_mapping =
		copy_mapping(&copier, locations_mapping_of(locations, window->main_module_id));

	copy_samples(window, events, period_ns, &copier);
	summarize_modules(window, &copier, result);
	if (main_mapping == NO_MAPPING &&
	    (main_mapping = hottest_file_mapping(result)) != NO_MAPPING)
		profile_set_main_mapping(profile, main_mapping);
	profile_prune(profile);
	recount_ends(profile, 0, result->totals.ends);
	recount_ends(profile, 1, result->times.ends);
	sample_types_drop_first(profile, OWN_TYPES);
	VEC_FOREACH(source, &events->sources) {
		if (source->ops->relabel)
			source->ops->relabel(profile);
	}
	return result;
}
