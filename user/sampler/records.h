// Takes the ring's records one by one, and puts each sample together with the parts that its CPU
// sent before it.
#pragma once

#include <stdbool.h>

#include "base/hashmap.h"
#include "sampler/sample.h"

// All zeros is a start.
struct record_reader {
	struct sample_sink sink;
	uint64_t last_ns; // of the latest record
	struct hashmap parts_by_cpu;
};

void record_reader_free(struct record_reader *reader);

// Returns whether it gave the sink something.
bool record_reader_take(struct record_reader *reader, const struct record_header *header);
