// The locations of a profile in the making: one for each frame, named a module at a time.
#pragma once

#include "capture/namer.h"
#include "capture/result.h"
#include "runtime/runtime_set.h"

struct locations;

// All four must outlive it.
struct locations *locations_create(struct profile *profile, struct files *files,
				   struct namer *namer, struct runtime_set *runtimes);
// None may be waiting for names.
void locations_destroy(struct locations *locations);

uint32_t locations_find(struct locations *locations, __u64 frame);
bool locations_have(const struct locations *locations, __u64 frame);
size_t locations_memory(const struct locations *locations);
// Any mapping of the module, or NO_MAPPING.
uint32_t locations_mapping_of(const struct locations *locations, uint32_t module_id);

// At once: those whose names are final, or with `is_last` all.
void locations_name_runtime_frames(struct locations *locations, bool is_last);
// Both start naming those that have not been submitted yet.
void locations_name_module(struct locations *locations, uint32_t module_id);
void locations_name_all(struct locations *locations);
bool locations_are_waiting(const struct locations *locations);
// Leaves those whose names are on their way as MODULE+0xADDRESS.
void locations_stop_waiting(struct locations *locations);

// Once all are named, fills in the result's frames and modules from the profile's samples.
void locations_summarize(const struct locations *locations, struct capture_result *result);
