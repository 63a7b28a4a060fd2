// Choosing among the values that each sample of a profile has.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// With a null `name`, the type that the profile prefers, or else its last, as in pprof.
int sample_type_choose(const struct profile *profile, const char *name, size_t *index,
		       struct error *err);
// The type of `profile` that has the name and unit of type `wanted` of `other`.
bool sample_type_find(const struct profile *profile, const struct profile *other, size_t wanted,
		      size_t *index);
// Drops the types that `other` lacks. Fails, and changes nothing, if that would leave none.
int sample_types_narrow(struct profile *profile, const struct profile *other, struct error *err);
void sample_types_drop_first(struct profile *profile, size_t count);

// The sum of the values' magnitudes, which is what shares are of. Fails if it is too large for
// sums and differences of the values to be safe.
int sample_type_magnitude(const struct profile *profile, size_t index, int64_t *out,
			  struct error *err);
// How many timer samples the values stand for. 0 if they were not sampled, as bytes are not.
double sample_type_ticks(const struct profile *profile, size_t index);
