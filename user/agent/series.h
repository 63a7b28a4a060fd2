// The samples of a window, grouped as Pyroscope's series: one for each container or service.
#pragma once

#include "agent/label_pairs.h"
#include "profile/profile.h"

// A window's other services, the coolest, share one series. So do its lost samples.
#define MAX_SERIES 256
#define OTHER_SERVICE "other"
#define SERVICE_LABEL "service_name"

struct series {
	struct label_pairs labels; // their texts live as long as the list
	VEC(uint32_t) samples;
	uint64_t weight;
};

// All zeros is an empty one.
struct series_list {
	VEC(struct series) series;
	struct pool texts;
};

// Each series gets the `fixed` labels, which may replace SERVICE_LABEL.
void series_list_make(struct series_list *list, const struct profile *profile,
		      const struct label_pairs *fixed);
void series_list_free(struct series_list *list);
