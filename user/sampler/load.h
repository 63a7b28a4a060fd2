// Configures the BPF programs and loads them into the kernel.
#pragma once

#include "sampler/sampler.h"
#include "sampler/skeleton.h"

// `options` has its final unwind mode and map sizes. The caller destroys `*out`.
int load_programs(const struct sampler_options *options, const struct sampler_plan *plan,
		  uint64_t seed, struct sonde_bpf **out, struct error *err);

// The sampling program that was loaded.
int load_sampling_program_fd(const struct sonde_bpf *bpf);
// The memory that the kernel holds for the maps.
int load_map_bytes(const struct sonde_bpf *bpf, uint64_t *bytes, struct error *err);
