// Small profiles for the tests of formats.
#pragma once

#include "profile/profile.h"

#define STRING(text) profile_add_string(profile, text)

static inline struct profile *cpu_profile(void)
{
	struct profile *profile = profile_create();

	VEC_PUSH(&profile->sample_types, { STRING("samples"), STRING("count") });
	VEC_PUSH(&profile->sample_types, { STRING("cpu"), STRING("nanoseconds") });
	profile->period_type = profile->sample_types.items[1];
	profile->period = 1000;
	return profile;
}

// `names` run from the leaf to the root, and end with NULL. So may `comm`, for no label.
static inline void add_named_stack(struct profile *profile, const char *comm, int64_t count,
				   const char *const *names)
{
	struct profile_label label = { .key = STRING("comm"), .text = STRING(comm ? comm : "") };
	AUTO_VEC VEC(uint32_t) stack = { 0 };

	for (; *names; names++)
		VEC_PUSH(&stack, profile_add_marker(profile, *names));
	struct profile_sample sample = { profile_add_stack(profile, stack.items, stack.count),
					 profile_add_labels(profile, &label, comm ? 1 : 0) };

	profile_add_sample(profile, sample, (int64_t[]){ count, count * profile->period });
}

#define ADD_STACK(profile, comm, count, ...)                                                       \
	add_named_stack(profile, comm, count, (const char *const[]){ __VA_ARGS__, NULL })
