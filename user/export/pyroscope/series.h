// The samples of a window, grouped as Pyroscope's series: one for each container or service.
#pragma once

#include "base/buffer.h"
#include "profile/label_pairs.h"
#include "profile/profile.h"

struct series {
	struct cursor labels; // names and values in turn, each terminated; they belong to the list
	VEC(uint32_t) samples;
	uint64_t weight;
};

// All zeros is an empty list.
struct series_list {
	// The first is the service "other", which may have no samples. It gets the lost samples,
	// and those of the lightest series if there are too many.
	VEC(struct series) series;
	struct pool label_sets;
};

// Each series gets the `fixed` labels, which may replace `service_name`.
void series_list_make(struct series_list *list, const struct profile *profile,
		      const struct label_pairs *fixed);
void series_list_free(struct series_list *list);
