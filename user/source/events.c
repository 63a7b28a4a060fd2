#include "source/events.h"

#include <ctype.h>

#include "base/nearest.h"
#include "base/numbers.h"
#include "base/text.h"
#include "source/alloc/preload.h"
#include "source/hits/counters.h"
#include "source/hits/tracepoints.h"
#include "source/off_cpu/split.h"

extern const struct source_ops cpu_source, off_cpu_source, hits_source, syscalls_source,
	memory_source, alloc_source;

// The one type that several events may have in common.
#define SAMPLES "samples"

// clang-format off
#define HITS(type) .sources = { &hits_source }, .sample_types = { { type, "count", MEASURE_WEIGHT } }

const struct event_kind event_kinds[] = {
	{ "cpu", "time on a CPU", { &cpu_source },
	  { { SAMPLES, "count", MEASURE_COUNT }, { "cpu", "nanoseconds", MEASURE_WEIGHT } },
	  .is_timed = true, .weight_title = "CPU time" },
	{ "off-cpu", "time spent blocked or preempted, by cause", { &off_cpu_source },
	  { { "switches", "count", MEASURE_COUNT }, { "blocked", "nanoseconds", MEASURE_WEIGHT } },
	  .is_timed = true, .noun = "wait", .activity = " off the CPU,", .weight_title = "off CPU",
	  .summarize = split_print_off_cpu },
	{ "wall", "running and waiting, in one profile", { &cpu_source, &off_cpu_source },
	  { { SAMPLES, "count", MEASURE_PERIODS }, { "wall", "nanoseconds", MEASURE_WEIGHT } },
	  .is_timed = true, .activity = " on and off the CPU,", .summarize = split_print },
	{ "memory", "memory that becomes resident, and what of it stays", { &memory_source },
	  .sample_types = { { "touched_space", "bytes", MEASURE_WEIGHT },
			    { "inuse_space", "bytes", MEASURE_WEIGHT_IN_USE } } },
	{ "alloc", "calls of the allocator, and which were never freed", { &alloc_source },
	  { { "alloc_objects", "count", MEASURE_EVENTS }, { "alloc_space", "bytes", MEASURE_WEIGHT },
	    { "inuse_objects", "count", MEASURE_EVENTS_IN_USE },
	    { "inuse_space", "bytes", MEASURE_WEIGHT_IN_USE } },
	  .write_preloaded = preload_write },
	{ "faults", "page faults", HITS("faults") },
	{ "major-faults", "page faults that waited for a disk", HITS("faults") },
	{ "syscalls", "system calls, and the time in them", { &syscalls_source },
	  .sample_types = { { "calls", "count", MEASURE_EVENTS },
			    { "syscall", "nanoseconds", MEASURE_WEIGHT } } },
	{ "uprobe:PATH:SYMBOL", "calls of a function in a file", HITS("events") },
	{ "usdt:PATH:PROVIDER:NAME", "hits of a static probe in a file", HITS("events") },
	{ "CATEGORY:NAME", "hits of a tracepoint of the kernel", HITS("events") },
	{ "rNNNN", "a hardware counter, by the processor's own number in hexadecimal", { &hits_source },
	  .sample_types = { { SAMPLES, "count", MEASURE_COUNT }, { "events", "count", MEASURE_WEIGHT } } },
	{ 0 },
};
// clang-format on

// A form stands for the names that start as it does, up to its first capital.
static bool has_form(const char *name, const char *form)
{
	size_t fixed = 0;

	while (form[fixed] && !isupper((unsigned char)form[fixed]))
		fixed++;
	if (!form[fixed])
		return !strcmp(name, form);
	return strchr(form, ':') ? strchr(name, ':') && !strncmp(name, form, fixed)
				 : counter_is_hardware(name);
}

static int explain_unknown(const char *name, struct error *err)
{
	AUTO(nearest_free) struct nearest nearest = { .wanted = name };

	for (const struct event_kind *kind = event_kinds; kind->name; kind++) {
		if (has_form(kind->name, kind->name))
			nearest_offer(&nearest, kind->name);
	}
	for (const struct counter *counter = counters; counter->name; counter++)
		nearest_offer(&nearest, counter->name);
	if (!nearest.names[0])
		tracepoints_offer(&nearest);
	AUTO_FREE char *question = nearest_question(&nearest);

	error_say(err, -EINVAL, "there is no event '%s'", name);
	return error_remedy(err, -EINVAL, "%s`sonde events` lists them.", question);
}

static bool find_type(const struct event_list *list, const char *type, size_t *index)
{
	for (*index = 0; *index < list->sample_types.count; ++*index) {
		if (!strcmp(list->sample_types.items[*index].type, type))
			return true;
	}
	return false;
}

// A type that an earlier event has too gets this event's name after its own.
static size_t add_type(struct event_list *list, struct sample_type type, const char *event)
{
	size_t index;

	if (find_type(list, type.type, &index) && !strcmp(type.type, SAMPLES))
		return index;
	for (size_t tries = 0; find_type(list, type.type, &index); tries++) {
		AUTO_FREE char *name = tries ? mem_printf("%s_", type.type)
					     : mem_printf("%s_%s", type.type, text_basename(event));

		for (char *at = name; *at; at++)
			*at = (char)(isalnum((unsigned char)*at) ? *at : '_');
		type.type = pool_get(&list->type_names, pool_add_string(&list->type_names, name));
	}
	VEC_PUSH(&list->sample_types, type);
	return index;
}

static struct event_source *add_source(struct event_list *list, const struct source_ops *ops,
				       const char *event)
{
	VEC_FOREACH(source, &list->sources) {
		if (source->ops == ops && ops->is_shared)
			return source;
	}
	struct event_source *added = VEC_GROW(&list->sources, 1);

	if (ops->samples_cpu_time) {
		added = list->sources.items;
		memmove(added + 1, added, (list->sources.count - 1) * sizeof(*added));
	}
	*added = (struct event_source){ ops, .event = event };
	return added;
}

int event_list_add(struct event_list *list, const char *name, struct error *err)
{
	const struct event_kind *kind = event_kinds;
	size_t types[MAX_EVENT_TYPES] = { 0 };
	size_t count = 0;

	VEC_FOREACH(event, &list->events) {
		if (!strcmp(event->name, name))
			return 0;
	}
	while (kind->name && !has_form(name, kind->name))
		kind++;
	if (!kind->name)
		return explain_unknown(name, err);
	if (list->events.count == MAX_SOURCES - 1)
		return error_say(err, -EINVAL, "a capture can have at most %d events",
				 MAX_SOURCES - 1);
	for (; count < MAX_EVENT_TYPES && kind->sample_types[count].type; count++)
		types[count] = add_type(list, kind->sample_types[count], name);
	VEC_PUSH(&list->events, { kind, name, list->sample_types.count - 1 });
	for (size_t i = 0; i < ARRAY_LEN(kind->sources) && kind->sources[i]; i++) {
		struct event_source *source = add_source(list, kind->sources[i], name);

		for (size_t j = 0; j < count; j++)
			source->measures[types[j]] = kind->sample_types[j].measure;
	}
	return 0;
}

int event_list_choose_type(struct event_list *list, const char *type, struct error *err)
{
	AUTO_FREE char *types = mem_strdup("");

	list->default_type = type;
	if (find_type(list, type, &(size_t){ 0 }))
		return 0;
	VEC_FOREACH(each, &list->sample_types) {
		AUTO_FREE char *before = types;

		types = mem_printf("%s%s%s", before, *before ? ", " : "", each->type);
	}
	error_say(err, -EINVAL, "these events have no sample type '%s'", type);
	return error_remedy(err, -EINVAL, "--sample-type takes one of: %s.", types);
}

void event_list_free(struct event_list *list)
{
	VEC_FREE(&list->events);
	VEC_FREE(&list->sources);
	VEC_FREE(&list->sample_types);
	pool_free(&list->type_names);
}

bool event_list_is_cpu_alone(const struct event_list *list)
{
	return list->sources.count == 1 && list->sources.items[0].ops->samples_cpu_time;
}

const struct event *event_list_find_timed(const struct event_list *list, bool is_timed)
{
	VEC_FOREACH(event, &list->events) {
		if (event->kind->is_timed == is_timed)
			return event;
	}
	return NULL;
}

const struct event *event_list_find_preloading(const struct event_list *list)
{
	VEC_FOREACH(event, &list->events) {
		if (event->kind->write_preloaded)
			return event;
	}
	return NULL;
}
