// The parameters of a request for a profile or for the page.
#pragma once

#include "http/request.h"
#include "profile/filter.h"
#include "profile/view.h"
#include "store/time_range.h"

#define MAX_QUERY_SECONDS 600
#define MAX_QUERY_LABELS 32

struct query {
	uint32_t seconds; // 0 if it is not given
	// For the page. An end that is not given is as far out as can be.
	struct time_range ranges[SIDE_COUNT];
	bool compares;
	int64_t now_ms;
	// It has labels alone, since a client's regular expression could take any time.
	struct filter filter;
};

// Takes `seconds=N`, `label=KEY=VALUE`, `KEY=VALUE` for sonde's own labels, and for the page the
// ends of its ranges, into a query that is all zeros. Fails with -EINVAL. Either way the caller
// frees the filter.
int query_parse(const struct http_request *request, struct query *query, struct error *err);
