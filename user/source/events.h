// The events that -e names: which sources each needs, and which sample types it gives.
#pragma once

#include "source/source.h"

#define DEFAULT_EVENT "cpu"
#define MAX_EVENT_TYPES 4
#define MAX_SAMPLE_TYPES (MAX_SOURCES * MAX_EVENT_TYPES)
// Tells apart the samples of several events.
#define LABEL_EVENT "event"

// What a sample type takes from a struct sample_value.
enum measure {
	MEASURE_NOTHING,
	MEASURE_COUNT,
	MEASURE_EVENTS,
	MEASURE_WEIGHT,
	MEASURE_PERIODS, // the weight, in periods of the timer
	MEASURE_EVENTS_IN_USE,
	MEASURE_WEIGHT_IN_USE,
};

struct sample_type {
	const char *type;
	const char *unit;
	enum measure measure;
};

struct event_kind {
	const char *name; // or what the names look like
	const char *meaning;
	const struct source_ops *sources[2];
	struct sample_type sample_types[MAX_EVENT_TYPES];
	bool is_timed; // -F sets its rate, and -c does not apply

	// For messages. Each may be null.
	const char *noun;	  // "100 samples"
	const char *activity;	  // "Recording app%s at 99 Hz"
	const char *weight_title; // of a column

	// These may be null too.

	// Adds lines to the summary of a capture. `type` is the index of its last sample type.
	void (*summarize)(const struct profile *profile, size_t type);
	// Writes the library that a launched command is to load. The caller removes the file, and
	// frees its path. For processes that run already, such an event is limited in time.
	int (*write_preloaded)(uint32_t period, char **path, struct error *err);
};

struct event {
	const struct event_kind *kind;
	const char *name;
	size_t last_type; // an index among the list's
};

struct event_source {
	const struct source_ops *ops;
	const char *event;			 // the name of the first that needs it
	enum measure measures[MAX_SAMPLE_TYPES]; // for each of the list's sample types
};

// All zeros is an empty one. It borrows the events' names.
struct event_list {
	VEC(struct event) events;
	VEC(struct event_source) sources; // one that samples CPU time comes first
	VEC(struct sample_type) sample_types;
	struct pool type_names;
	const char *default_type; // null for the last
};

// Fails with -EINVAL for a name of no known form. Whether this host has the event shows only when
// the capture starts.
int event_list_add(struct event_list *list, const char *name, struct error *err);
// Fails with -EINVAL unless it is one of the list's.
int event_list_choose_type(struct event_list *list, const char *type, struct error *err);
void event_list_free(struct event_list *list);

// Whether it has only the CPU timer's ticks, which all weigh the same.
bool event_list_is_cpu_alone(const struct event_list *list);
// The first event whose rate is, or is not, set by -F. NULL if there is none.
const struct event *event_list_find_timed(const struct event_list *list, bool is_timed);
// The event that preloads a library, or NULL.
const struct event *event_list_find_preloading(const struct event_list *list);

// Up to one without a name. The default comes first.
extern const struct event_kind event_kinds[];
