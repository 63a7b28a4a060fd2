#include "format/folded.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"

// Stacks are merged and sorted as lists of small numbers, since names can be very long.
struct folder {
	const struct profile *profile;
	struct pool names;	// as they are written
	uint32_t *string_names; // by the profile's string: its index in `names` plus one, or 0
	struct pool stacks;	// indexes in `names`, the root first
	VEC(uint64_t) counts;	// by index in `stacks`
	VEC(uint32_t) frames;	// of the stack being put together
};

struct row {
	const struct pool *names;
	const uint32_t *frames;
	size_t depth;
	int64_t count;
};

static uint32_t add_name(struct folder *folder, const char *text)
{
	AUTO_FREE char *shown = text_printable(*text ? text : "[unknown]");

	for (char *next = strchr(shown, ';'); next; next = strchr(next, ';'))
		*next = ':';
	return pool_add_string(&folder->names, shown);
}

static void push_string(struct folder *folder, uint32_t string)
{
	uint32_t *known = &folder->string_names[string];

	if (!*known)
		*known = add_name(folder, profile_string(folder->profile, string)) + 1;
	VEC_PUSH(&folder->frames, *known - 1);
}

static char *describe_address(const struct profile *profile,
			      const struct profile_location *location)
{
	if (location->mapping == NO_MAPPING)
		return mem_printf("0x%" PRIx64, location->address);

	const struct profile_mapping *mapping = &profile->mappings.items[location->mapping];

	return mem_printf("%s+0x%" PRIx64, text_basename(profile_string(profile, mapping->path)),
			  location->address - mapping->start + mapping->file_offset);
}

static void push_location(struct folder *folder, uint32_t location)
{
	const struct profile *profile = folder->profile;
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location, &count);

	if (!count) {
		AUTO_FREE char *name =
			describe_address(profile, &profile->locations.items[location]);

		VEC_PUSH(&folder->frames, add_name(folder, name));
	}
	while (count--) {
		const struct profile_function *function =
			profile_function(profile, lines[count].function);

		push_string(folder, function->name ? function->name : function->system_name);
	}
}

static void push_process(struct folder *folder, uint32_t label_set)
{
	size_t count;
	const struct profile_label *labels = profile_labels(folder->profile, label_set, &count);

	for (size_t i = 0; i < count; i++) {
		if (!labels[i].is_number &&
		    !strcmp(profile_string(folder->profile, labels[i].key), "comm")) {
			push_string(folder, labels[i].text);
			return;
		}
	}
}

static void fold_sample(struct folder *folder, const struct profile_sample *sample, int64_t count)
{
	size_t depth;
	const uint32_t *stack = profile_stack(folder->profile, sample->stack, &depth);

	folder->frames.count = 0;
	push_process(folder, sample->labels);
	while (depth--)
		push_location(folder, stack[depth]);
	if (!folder->frames.count)
		push_string(folder, 0);

	uint32_t index = pool_add(&folder->stacks, folder->frames.items,
				  folder->frames.count * sizeof(uint32_t));

	if (index == folder->counts.count)
		VEC_PUSH(&folder->counts, 0);
	folder->counts.items[index] += (uint64_t)count;
}

// The first value that is a count. Somebody else's profile may have none.
static size_t count_index(const struct profile *profile)
{
	for (size_t i = 0; i < profile->sample_types.count; i++) {
		if (!strcmp(profile_string(profile, profile->sample_types.items[i].unit), "count"))
			return i;
	}
	return 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;

	for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
		if (a->frames[i] != b->frames[i])
			return strcmp(pool_get(a->names, a->frames[i]),
				      pool_get(b->names, b->frames[i]));
	}
	return COMPARE(a->depth, b->depth);
}

static void put_row(const struct row *row, struct buffer *out)
{
	char count[32];

	for (size_t i = 0; i < row->depth; i++) {
		if (i)
			buffer_put(out, ";", 1);
		buffer_put(out, pool_get(row->names, row->frames[i]),
			   pool_size(row->names, row->frames[i]));
	}
	snprintf(count, sizeof(count), " %" PRId64 "\n", row->count);
	buffer_put(out, count, strlen(count));
}

static void put_rows(const struct folder *folder, struct buffer *out)
{
	AUTO_VEC VEC(struct row) rows = { 0 };

	for (uint32_t i = 0; i < folder->counts.count; i++) {
		if (folder->counts.items[i])
			VEC_PUSH(&rows, { &folder->names, pool_get(&folder->stacks, i),
					  pool_size(&folder->stacks, i) / sizeof(uint32_t),
					  (int64_t)folder->counts.items[i] });
	}
	VEC_SORT(&rows, compare_rows);
	VEC_FOREACH(row, &rows)
		put_row(row, out);
}

int folded_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	if (!profile->sample_types.count)
		return error_say(err, -ENODATA, "the profile has no sample types");

	size_t value = count_index(profile);
	struct folder folder = {
		.profile = profile,
		.string_names = mem_alloc(pool_count(&profile->strings), sizeof(uint32_t)),
	};

	for (uint32_t i = 0; i < profile_sample_count(profile); i++)
		fold_sample(&folder, profile_sample(profile, i), profile_values(profile, i)[value]);
	put_rows(&folder, out);

	free(folder.string_names);
	pool_free(&folder.names);
	pool_free(&folder.stacks);
	VEC_FREE(&folder.counts);
	VEC_FREE(&folder.frames);
	return 0;
}
