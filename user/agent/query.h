// What follows the "?" in a request for a profile or for the page.
#pragma once

#include "profile/filter.h"

#define MAX_QUERY_SECONDS 600
#define MAX_QUERY_LABELS 32

// All zeros is a start.
struct query {
	uint32_t seconds;     // 0 if it is not given
	struct filter filter; // of labels alone: a stranger's expression could take any time
};

// Takes `seconds=N`, `label=KEY=VALUE`, and `KEY=VALUE` for sonde's own labels, all still
// percent-encoded. Fails with -EINVAL. Either way the caller frees the query.
int query_parse(const char *text, struct query *query, struct error *err);
void query_free(struct query *query);

// Whether sonde itself gives samples a label of that name.
bool label_is_own(const char *key);
