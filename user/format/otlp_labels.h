// Divides a sample's labels as OTLP has them: among its resource, its attributes and its link.
#pragma once

#include "format/otlp_tables.h"
#include "profile/label_pairs.h"

struct otlp_labels {
	uint32_t resource; // in `resources`
	int32_t link;
	size_t attribute_count;
	int32_t attributes[];
};

// All zeros but for the first two is a start.
struct otlp_labeller {
	struct otlp_tables *tables;
	const struct label_pairs *fixed; // for every resource
	struct pool resources;		 // encoded
	struct otlp_labels **known;	 // for each label set: without and with only kernel frames
	struct arena arena;
};

// The result belongs to the labeller.
const struct otlp_labels *otlp_labels_of(struct otlp_labeller *labeller, uint32_t sample);
// For a profile that has no sample. Returns the index of the resource.
uint32_t otlp_put_empty_resource(struct otlp_labeller *labeller);
void otlp_labeller_free(struct otlp_labeller *labeller);
