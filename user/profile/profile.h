// The one model behind every output: stacks with labels and values, as in pprof.
// Everything is referred to by its index, from 0. Strings are valid UTF-8, and string 0 is "".
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"
#include "base/scope.h"
#include "profile/stack_set.h"
#include "profile/timeline.h"

#define NO_MAPPING UINT32_MAX

// Frames that stand for no code.
#define FRAME_TRUNCATED "[truncated]"
#define FRAME_LOST "[lost]"
// On a stack whose root is FRAME_TRUNCATED; the value is the reason.
#define LABEL_TRUNCATED "truncated"
#define KERNEL_MAPPING "[kernel.kallsyms]"

struct profile_value_type {
	uint32_t type;
	uint32_t unit;
};

// A location's offset in its file is address - start + file_offset.
struct profile_mapping {
	uint64_t start;
	uint64_t limit;
	uint64_t file_offset;
	uint32_t path;
	uint32_t build_id;
	bool has_functions;
	bool has_filenames;
	bool has_line_numbers;
	bool has_inline_frames;
};

struct profile_function {
	uint32_t name;
	uint32_t system_name;
	uint32_t filename;
	uint32_t start_line;
};

struct profile_line {
	uint32_t function;
	uint32_t line;
};

struct profile_location {
	uint64_t address;
	uint32_t mapping; // or NO_MAPPING
	uint32_t lines;	  // in `line_lists`; read it with profile_lines()
};

// Has a text, or else a number with a unit.
struct profile_label {
	uint32_t key;
	uint32_t text;
	int64_t number;
	uint32_t unit;
	uint32_t is_number;
};

struct profile_sample {
	uint32_t stack;	 // in `stacks`; read it with profile_stack()
	uint32_t labels; // in `label_sets`; read it with profile_labels()
};

// Read the fields directly. Change the pools only through the functions below.
struct profile {
	VEC(struct profile_value_type) sample_types; // fixed once there is a sample
	uint32_t default_sample_type;		     // a string
	struct profile_value_type period_type;
	int64_t period;
	int64_t time_ns; // since 1970
	int64_t duration_ns;
	VEC(uint32_t) comments;
	struct timeline timeline;

	VEC(struct profile_mapping) mappings;
	VEC(struct profile_location) locations;
	VEC(int64_t) values; // sample_types.count for each sample
	struct pool strings;
	struct pool functions;	 // struct profile_function
	struct pool line_lists;	 // struct profile_line[]
	struct stack_set stacks; // of location indexes
	struct pool label_sets;	 // struct profile_label[], sorted
	struct pool samples;	 // struct profile_sample
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_AUTO(profile);

// Bytes that are not UTF-8 are replaced.
uint32_t profile_add_string(struct profile *profile, const char *text);
// Equal functions get one index.
uint32_t profile_add_function(struct profile *profile, const struct profile_function *function);
// These two add a new one at each call. A location starts with no lines.
uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address);
// Innermost first.
void profile_set_lines(struct profile *profile, uint32_t location, const struct profile_line *lines,
		       size_t count);
// A new location that is only a name, such as FRAME_LOST.
uint32_t profile_add_marker(struct profile *profile, const char *name);
// From the leaf to the root. Equal stacks get one index.
uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count);
bool profile_has_stack(const struct profile *profile, const uint32_t *locations, size_t count);
// A copy of its locations, from the leaf to the root, which the caller frees.
uint32_t *profile_stack(const struct profile *profile, uint32_t stack, size_t *count);
// Sorts `labels`. Equal sets get one index.
uint32_t profile_add_labels(struct profile *profile, struct profile_label *labels, size_t count);
// Adds to the values of an equal sample if there is one. Returns the index.
uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample,
			    const int64_t *values);

// Puts each sample through `change`, which returns whether to keep it. Samples get new indexes, and
// those that have become equal are merged.
void profile_change_samples(struct profile *profile,
			    bool (*change)(void *context, uint32_t index,
					   struct profile_sample *sample),
			    void *context);
// Drops each sample whose entry in `keep` is false. The others get new indexes.
void profile_keep_samples(struct profile *profile, const bool *keep);
// Puts that mapping first, where readers look for the main binary.
void profile_set_main_mapping(struct profile *profile, uint32_t mapping);
// Besides its timeline, which has a limit of its own.
size_t profile_memory(const struct profile *profile);
int64_t profile_total(const struct profile *profile, size_t value_index);

static inline const char *profile_string(const struct profile *profile, uint32_t string)
{
	return pool_get(&profile->strings, string);
}

static inline const struct profile_function *profile_function(const struct profile *profile,
							      uint32_t function)
{
	return pool_get(&profile->functions, function);
}

static inline const struct profile_line *profile_lines(const struct profile *profile,
						       uint32_t location, size_t *count)
{
	uint32_t lines = profile->locations.items[location].lines;

	*count = pool_size(&profile->line_lists, lines) / sizeof(struct profile_line);
	return pool_get(&profile->line_lists, lines);
}

static inline uint32_t profile_sample_count(const struct profile *profile)
{
	return pool_count(&profile->samples);
}

static inline const struct profile_sample *profile_sample(const struct profile *profile,
							  uint32_t sample)
{
	return pool_get(&profile->samples, sample);
}

static inline const int64_t *profile_values(const struct profile *profile, uint32_t sample)
{
	return profile->values.items + sample * profile->sample_types.count;
}

static inline const struct profile_label *profile_labels(const struct profile *profile,
							 uint32_t labels, size_t *count)
{
	*count = pool_size(&profile->label_sets, labels) / sizeof(struct profile_label);
	return pool_get(&profile->label_sets, labels);
}
