// Seeded random profiles, and a way to compare profiles that ignores how they number things.
#pragma once

#include <inttypes.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "format/print.h"
#include "profile/profile.h"
#include "tests/unit/check.h"

// xorshift64*, so that a seed means the same under every C library.
static inline uint64_t random_bits(uint64_t *seed)
{
	*seed ^= *seed >> 12;
	*seed ^= *seed << 25;
	*seed ^= *seed >> 27;
	return *seed * 0x2545f4914f6cdd1dULL;
}

static inline uint32_t random_below(uint64_t *seed, size_t limit)
{
	return (uint32_t)((random_bits(seed) >> 32) % limit);
}

// Of any length in bits, since the wire format spends bytes by that.
static inline uint64_t random_number(uint64_t *seed, unsigned max_bits)
{
	unsigned bits = random_below(seed, max_bits + 1);

	return bits ? random_bits(seed) >> (64 - bits) : 0;
}

// There are few enough that they repeat, within a profile and between two.
static inline uint32_t random_string(uint64_t *seed, struct profile *profile)
{
	static const char *const parts[] = { "main", "f<int>", "a::b(c)", ";", " ", "\n",
					     "é語",  "\xff",   "#",	  "7", "/", "\x1b[2J" };
	AUTO_BUFFER struct buffer text = { 0 };

	for (uint32_t left = 1 + random_below(seed, 3); left; left--)
		print_text(&text, parts[random_below(seed, ARRAY_LEN(parts))]);
	buffer_put_string(&text, "");
	return profile_add_string(profile, (const char *)text.items);
}

static inline void add_random_mapping(uint64_t *seed, struct profile *profile)
{
	struct profile_mapping mapping = { .start = random_number(seed, 64) };
	uint32_t flags = random_below(seed, 16);

	mapping.limit = random_number(seed, 64);
	mapping.file_offset = random_number(seed, 64);
	mapping.path = random_string(seed, profile);
	mapping.build_id = random_below(seed, 2) ? random_string(seed, profile) : 0;
	mapping.has_functions = flags & 1;
	mapping.has_filenames = flags & 2;
	mapping.has_line_numbers = flags & 4;
	mapping.has_inline_frames = flags & 8;
	profile_add_mapping(profile, &mapping);
}

static inline void add_random_location(uint64_t *seed, struct profile *profile)
{
	uint32_t mapping = random_below(seed, profile->mappings.count + 1) - 1;
	uint32_t location = profile_add_location(profile, mapping, random_number(seed, 64));
	struct profile_line lines[3];
	size_t count = random_below(seed, ARRAY_LEN(lines) + 1);

	for (size_t i = 0; i < count; i++) {
		struct profile_function function = { .name = random_string(seed, profile) };

		function.system_name =
			random_below(seed, 2) ? function.name : random_string(seed, profile);
		function.filename = random_below(seed, 2) ? random_string(seed, profile) : 0;
		function.start_line = (uint32_t)random_number(seed, 32);
		lines[i] = (struct profile_line){ profile_add_function(profile, &function),
						  (uint32_t)random_number(seed, 32) };
	}
	profile_set_lines(profile, location, lines, count);
}

static inline uint32_t add_random_labels(uint64_t *seed, struct profile *profile)
{
	struct profile_label labels[3] = { 0 };
	size_t count = random_below(seed, ARRAY_LEN(labels) + 1);

	for (struct profile_label *label = labels; label < labels + count; label++) {
		label->key = random_string(seed, profile);
		label->is_number = random_below(seed, 2);
		label->number = label->is_number ? (int64_t)random_number(seed, 64) : 0;
		if (!label->is_number)
			label->text = random_string(seed, profile);
		else if (!label->number || random_below(seed, 2)) // pprof has no 0 without a unit
			label->unit = random_string(seed, profile);
	}
	return profile_add_labels(profile, labels, count);
}

// Its sample types are samples/count and cpu/nanoseconds. `number` is the seed, from 1.
static inline struct profile *random_profile(uint64_t number)
{
	struct profile *profile = profile_create();
	uint64_t *seed = &(uint64_t){ number * 0x9e3779b97f4a7c15ULL };

	VEC_PUSH(&profile->sample_types,
		 { profile_add_string(profile, "samples"), profile_add_string(profile, "count") });
	VEC_PUSH(&profile->sample_types, { profile_add_string(profile, "cpu"),
					   profile_add_string(profile, "nanoseconds") });
	profile->period_type = profile->sample_types.items[1];
	profile->period = (int64_t)random_number(seed, 40);
	profile->time_ns = (int64_t)random_number(seed, 63);
	profile->duration_ns = (int64_t)random_number(seed, 50);
	for (uint32_t left = random_below(seed, 3); left; left--)
		VEC_PUSH(&profile->comments, random_string(seed, profile));
	for (uint32_t left = random_below(seed, 5); left; left--)
		add_random_mapping(seed, profile);
	for (uint32_t left = 1 + random_below(seed, 20); left; left--)
		add_random_location(seed, profile);
	for (uint32_t left = 1 + random_below(seed, 40); left; left--) {
		uint32_t stack[16];
		size_t depth = random_number(seed, 4);
		int64_t values[] = { 1 + (int64_t)random_number(seed, 30), 0 };

		values[1] = (int64_t)random_number(seed, 50);
		for (size_t i = 0; i < depth; i++)
			stack[i] = random_below(seed, profile->locations.count);
		struct profile_sample sample = { profile_add_stack(profile, stack, depth),
						 add_random_labels(seed, profile) };

		profile_add_sample(profile, sample, values);
	}
	return profile;
}

static inline void describe_location(const struct profile *profile, uint32_t index,
				     struct buffer *out)
{
	const struct profile_location *location = &profile->locations.items[index];
	size_t count;
	const struct profile_line *lines = profile_lines(profile, index, &count);

	print_format(out, "|%" PRIx64, location->address);
	if (location->mapping != NO_MAPPING) {
		const struct profile_mapping *in = &profile->mappings.items[location->mapping];

		print_format(out, " in %s,%s,%" PRIx64 ",%" PRIx64 ",%" PRIx64,
			     profile_string(profile, in->path),
			     profile_string(profile, in->build_id), in->start, in->limit,
			     in->file_offset);
	}
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *at = profile_function(profile, lines[i].function);

		print_format(out, " at %s,%s,%s,%u,%u", profile_string(profile, at->name),
			     profile_string(profile, at->system_name),
			     profile_string(profile, at->filename), at->start_line, lines[i].line);
	}
}

static inline uint32_t describe_sample(const struct profile *profile, uint32_t index,
				       struct pool *descriptions)
{
	const struct profile_sample *sample = profile_sample(profile, index);
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t labels_hash = 0;
	size_t count;
	AUTO_FREE uint32_t *stack = profile_stack(profile, sample->stack, &count);

	for (size_t i = 0; i < count; i++)
		describe_location(profile, stack[i], &text);
	// Labels are in the order of their strings' numbers, which a sum does not depend on.
	const struct profile_label *labels = profile_labels(profile, sample->labels, &count);

	for (const struct profile_label *label = labels; label < labels + count; label++) {
		AUTO_FREE char *each =
			mem_printf("%s=%s,%u,%" PRId64 ",%s", profile_string(profile, label->key),
				   profile_string(profile, label->text), label->is_number,
				   label->number, profile_string(profile, label->unit));

		labels_hash += hash_bytes(each, strlen(each));
	}
	print_format(&text, " with labels %" PRIx64, labels_hash);
	return pool_add(descriptions, text.items, text.count);
}

// Values by what their samples say. All zeros is an empty one.
struct ledger {
	struct pool descriptions;
	VEC(struct ledger_entry { int64_t values[2]; }) entries;
};

static inline void ledger_add(struct ledger *ledger, const struct profile *profile, int64_t factor)
{
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		uint32_t index = describe_sample(profile, i, &ledger->descriptions);

		if (index == ledger->entries.count)
			VEC_PUSH(&ledger->entries, { { 0 } });
		for (size_t type = 0; type < profile->sample_types.count; type++)
			ledger->entries.items[index].values[type] =
				(int64_t)((uint64_t)ledger->entries.items[index].values[type] +
					  (uint64_t)factor *
						  (uint64_t)profile_values(profile, i)[type]);
	}
}

// Also frees it.
static inline void assert_balanced(struct ledger *ledger, uint64_t seed)
{
	assert_true(ledger->entries.count > 0);
	for (uint32_t i = 0; i < ledger->entries.count; i++) {
		const int64_t *values = ledger->entries.items[i].values;

		if (values[0] || values[1])
			fail_msg("seed %" PRIu64 ": off by %" PRId64 " and %" PRId64 " for %s",
				 seed, values[0], values[1],
				 (const char *)pool_get(&ledger->descriptions, i));
	}
	pool_free(&ledger->descriptions);
	VEC_FREE(&ledger->entries);
}
