// The times of an OTLP request that is being read, made into the profile's range and timeline.
#pragma once

#include "otlp.pb-c.h"
#include "profile/profile.h"

// One value of one sample. Each sample type has its own, though they tell of the same events.
struct otlp_event {
	struct span span;
	uint32_t type;
	bool has_time; // or else the span is all of its profile
};

// All zeros is a start.
struct otlp_times {
	uint64_t start_ns; // of the earliest profile that has a time
	uint64_t end_ns;
	uint64_t longest_ns;	// of the profiles
	uint32_t resolution_ms; // if the request says it
	bool has_times;
	VEC(struct otlp_event) events;
};

void otlp_times_add_profile(struct otlp_times *times, const Otlp__Profile *in);
// For the value or time at `position` in a sample of `in`, which has the index `sample` and the
// sample type `type` in the model.
void otlp_times_add_event(struct otlp_times *times, const Otlp__Profile *in,
			  const Otlp__Sample *from, size_t position, uint32_t sample,
			  uint32_t type);
// False if a time is beyond what a timeline can hold.
bool otlp_times_finish(const struct otlp_times *times, struct profile *profile);
