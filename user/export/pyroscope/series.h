// The samples of a family, grouped as Pyroscope's series: one for each container or service.
#pragma once

#include "base/buffer.h"
#include "export/pyroscope/families.h"
#include "profile/label_pairs.h"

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
	const char *family_name;
};

// Each series gets the `fixed` labels, which may replace `service_name`.
void series_list_make(struct series_list *list, const struct profile *profile,
		      const struct family *family, const struct label_pairs *fixed);
void series_list_free(struct series_list *list);
