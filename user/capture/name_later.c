#include "capture/name_later.h"

#include "base/log.h"
#include "base/numbers.h"
#include "capture/apply_names.h"
#include "profile/prune.h"

// How much a location says. It is replaced only by something better.
enum detail {
	DETAIL_NONE,
	DETAIL_OFFSET, // MODULE+0xSTART
	DETAIL_NAME,
	DETAIL_LINE,
};

// The locations of one mapping that could say more.
struct group {
	VEC(uint32_t) locations;
	VEC(uint64_t) offsets; // from the start of the file, or of the kernel's text
};

struct job {
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct pool explained; // the paths that a warning has been about
};

static const struct profile_function *outermost_function(const struct profile *profile,
							 uint32_t location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location, &count);

	return count ? profile_function(profile, lines[count - 1].function) : NULL;
}

static enum detail detail_of_location(const struct profile *profile, uint32_t location)
{
	const struct profile_function *function = outermost_function(profile, location);

	if (!function)
		return DETAIL_NONE;
	if (function->filename)
		return DETAIL_LINE;
	return strstr(profile_string(profile, function->name), "+0x") ? DETAIL_OFFSET : DETAIL_NAME;
}

static enum detail detail_of_answer(const struct names *names, const struct address_names *answer)
{
	if (!answer->named)
		return DETAIL_OFFSET;
	return *names->frames.items[answer->first_frame].file ? DETAIL_LINE : DETAIL_NAME;
}

// A kernel mapping need not start at the kernel's text, so its lines count only if the name agrees.
static bool agrees(const struct profile *profile, uint32_t location, const struct names *names,
		   const struct address_names *answer)
{
	const struct profile_function *function = outermost_function(profile, location);
	const char *name = names->frames.items[answer->first_frame + answer->frame_count - 1].name;

	return function && !strcmp(profile_string(profile, function->name), name);
}

// Returns how many locations still have no name.
static size_t apply_better(struct profile *profile, struct group *group, bool is_kernel,
			   struct names *names)
{
	size_t unnamed = 0;
	size_t kept = 0;

	for (size_t i = 0; i < group->locations.count; i++) {
		uint32_t location = group->locations.items[i];
		const struct address_names *answer = &names->addresses.items[i];
		enum detail had = detail_of_location(profile, location);
		enum detail offered = detail_of_answer(names, answer);

		unnamed += MAX(had, offered) < DETAIL_NAME;
		if (offered > had && (!is_kernel || agrees(profile, location, names, answer))) {
			group->locations.items[kept] = location;
			names->addresses.items[kept++] = *answer;
		}
	}
	names->addresses.count = kept;
	apply_names(profile, group->locations.items, names);
	return unnamed;
}

static void explain(struct job *job, const char *path, const struct names *names, size_t unnamed)
{
	uint32_t known = pool_count(&job->explained);

	if (pool_add_string(&job->explained, path) < known || names->warned)
		return;
	if (unnamed)
		log_warning("%s: %s. %s", path, names->origin, names->remedy);
	else if (!*names->build_id && !names->unreadable)
		log_warning("%s has no build ID, so its names are right only if it has not changed",
			    path);
	else
		log_debug("%s: %s", path, names->origin);
}

static void name_group(struct job *job, const struct profile_mapping *mapping, struct group *group)
{
	const char *path = profile_string(job->profile, mapping->path);
	const char *build_id = profile_string(job->profile, mapping->build_id);
	struct recorded_mapping recorded = { build_id, mapping->file_offset,
					     mapping->limit - mapping->start };
	bool is_kernel = !strcmp(path, KERNEL_MAPPING);
	AUTO(names_free) struct names names = { 0 };

	log_status("naming %s", path);
	if (is_kernel)
		symbolizer_name_vmlinux(job->symbolizer, build_id, group->offsets.items,
					group->offsets.count, &names);
	else if (path[0] != '[' || !strcmp(path, "[vdso]"))
		symbolizer_name_recorded(job->symbolizer, path, &recorded, group->offsets.items,
					 group->offsets.count, &names);
	else
		return;
	explain(job, path, &names, apply_better(job->profile, group, is_kernel, &names));
}

void name_later(struct profile *profile, const struct symbolizer_options *options)
{
	struct job job = { .profile = profile, .symbolizer = symbolizer_create(options) };
	AUTO_FREE struct group *groups = mem_alloc(profile->mappings.count, sizeof(*groups));

	for (uint32_t i = 0; i < profile->locations.count; i++) {
		struct profile_location location = profile->locations.items[i];

		if (location.mapping == NO_MAPPING || detail_of_location(profile, i) == DETAIL_LINE)
			continue;
		const struct profile_mapping *mapping = &profile->mappings.items[location.mapping];

		VEC_PUSH(&groups[location.mapping].locations, i);
		VEC_PUSH(&groups[location.mapping].offsets,
			 location.address - mapping->start + mapping->file_offset);
	}
	for (size_t i = 0; i < profile->mappings.count; i++) {
		if (groups[i].locations.count && profile->mappings.items[i].path)
			name_group(&job, &profile->mappings.items[i], &groups[i]);
		VEC_FREE(&groups[i].locations);
		VEC_FREE(&groups[i].offsets);
	}
	log_clear_status();
	symbolizer_destroy(job.symbolizer);
	pool_free(&job.explained);
	profile_prune(profile);
}
