#include "format/load_summary.h"

#include <math.h>

#include "base/numbers.h"
#include "format/gzip.h"

#define SUBFIELD_ID "SL"

void load_summary_write(const struct profile *profile, struct buffer *out)
{
	const struct timeline *timeline = &profile->timeline;
	AUTO_FREE double *weights = mem_alloc(profile_sample_count(profile), sizeof(*weights));
	int64_t length_ms = timeline->end_ms - timeline->start_ms;
	int64_t cell_ms =
		MIN((length_ms - 1) / (1000LL * LOAD_SUMMARY_CELLS) * 1000 + 1000, UINT32_MAX);
	size_t count = (size_t)MIN((length_ms - 1) / cell_ms + 1, LOAD_SUMMARY_CELLS);
	double sums[LOAD_SUMMARY_CELLS] = { 0 };
	uint16_t size = (uint16_t)(sizeof(uint32_t) + count * sizeof(float));

	VEC_FOREACH(span, &timeline->spans)
		weights[span->sample] += (double)span->weight;
	VEC_FOREACH(span, &timeline->spans) {
		double value = (double)profile_values(
			profile, span->sample)[profile->sample_types.count - 1];

		cells_add(&(struct cells){ timeline->start_ms, cell_ms, count, sums },
			  span->start_ms, span->length_ms,
			  fabs(value) * (double)span->weight / weights[span->sample]);
	}
	buffer_put(out, SUBFIELD_ID, strlen(SUBFIELD_ID));
	buffer_put(out, &size, sizeof(size));
	buffer_put_u32(out, (uint32_t)cell_ms);
	for (size_t i = 0; i < count; i++)
		buffer_put(out, &(float){ (float)sums[i] }, sizeof(float));
}

bool load_summary_read(const void *bytes, size_t size, struct load_summary *out)
{
	struct cursor extra = gzip_extra(bytes, size);
	const char *id = cursor_take(&extra, strlen(SUBFIELD_ID));
	size_t length = CURSOR_READ(&extra, uint16_t);

	out->cell_ms = CURSOR_READ(&extra, uint32_t);
	out->count = (uint32_t)MIN(length / sizeof(float) - 1, LOAD_SUMMARY_CELLS);
	cursor_read(&extra, out->weights, out->count * sizeof(float));
	for (size_t i = 0; i < out->count; i++)
		extra.failed |= !isfinite(out->weights[i]) || out->weights[i] < 0;
	return !extra.failed && out->cell_ms && !memcmp(id, SUBFIELD_ID, strlen(SUBFIELD_ID));
}
