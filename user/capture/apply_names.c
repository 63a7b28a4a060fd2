#include "capture/apply_names.h"

#include "base/numbers.h"

static uint32_t kernel_mapping(struct profile *profile, const struct kernel_module *module)
{
	struct profile_mapping wanted = {
		.start = module->start,
		.limit = module->end,
		.path = profile_add_string(profile, module->name),
		.build_id = profile_add_string(profile, module->build_id),
	};

	VEC_FOREACH(mapping, &profile->mappings) {
		if (mapping->path != wanted.path || mapping->build_id != wanted.build_id)
			continue;
		mapping->start = MIN(mapping->start, wanted.start);
		mapping->limit = MAX(mapping->limit, wanted.limit);
		return (uint32_t)(mapping - profile->mappings.items);
	}
	return profile_add_mapping(profile, &wanted);
}

static uint32_t add_function(struct profile *profile, const struct source_frame *frame)
{
	// pprof takes such a name for demangled C++, and cuts out what is in brackets.
	bool would_be_cut = !strcmp(frame->name, frame->system_name) &&
			    (strstr(frame->name, "::") || strpbrk(frame->name, "<>"));
	struct profile_function function = { .start_line = frame->start_line };

	function.name = profile_add_string(profile, frame->name);
	function.system_name = would_be_cut ? 0 : profile_add_string(profile, frame->system_name);
	function.filename = profile_add_string(profile, frame->file);
	return profile_add_function(profile, &function);
}

static void note_contents(struct profile_mapping *mapping, const struct address_names *address,
			  const struct source_frame *innermost)
{
	mapping->has_functions |= address->named;
	mapping->has_filenames |= *innermost->file != '\0';
	mapping->has_line_numbers |= innermost->line != 0;
	// Whatever gives lines gives inlined calls too, where there are any.
	mapping->has_inline_frames |= innermost->line != 0;
}

void apply_names(struct profile *profile, const uint32_t *locations, const struct names *names)
{
	AUTO_VEC VEC(uint32_t) kernel_mappings = { 0 };
	AUTO_VEC VEC(struct profile_line) lines = { 0 };
	uint32_t build_id = names->build_id ? profile_add_string(profile, names->build_id) : 0;

	VEC_FOREACH(module, &names->kernel_modules)
		VEC_PUSH(&kernel_mappings, kernel_mapping(profile, module));
	for (size_t i = 0; i < names->addresses.count; i++) {
		const struct address_names *address = &names->addresses.items[i];
		const struct source_frame *frames = &names->frames.items[address->first_frame];
		struct profile_location *location = &profile->locations.items[locations[i]];

		lines.count = 0;
		for (uint32_t depth = 0; depth < address->frame_count; depth++)
			VEC_PUSH(&lines,
				 { add_function(profile, &frames[depth]), frames[depth].line });
		profile_set_lines(profile, locations[i], lines.items, lines.count);

		if (kernel_mappings.count)
			location->mapping = kernel_mappings.items[address->kernel_module];
		if (location->mapping == NO_MAPPING)
			continue;
		struct profile_mapping *mapping = &profile->mappings.items[location->mapping];

		note_contents(mapping, address, frames);
		if (build_id && !kernel_mappings.count)
			mapping->build_id = build_id;
	}
}
