#include "profile/view.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/sample_types.h"
#include "profile/stable_name.h"

#define NO_FRAME UINT32_MAX

struct run {
	size_t first; // in `frames`
	size_t count; // 0 until the location is first used
};

struct owner {
	bool is_known;
	uint32_t labels;
	uint32_t process; // a frame
};

// The arrays go by the profile's indexes, and are filled as samples need them.
struct builder {
	struct view *view;
	struct view_side *side;
	const struct profile *profile;
	uint32_t *texts;
	uint32_t *names;
	struct run *locations;
	struct owner *owners;
	VEC(uint32_t) frames;
	VEC(uint32_t) path; // that is being made
};

static uint32_t add_text(struct view *view, const char *text)
{
	AUTO_FREE char *shown = text_printable(text);

	return pool_add_string(&view->texts, shown);
}

static uint32_t copy_text(struct builder *builder, uint32_t string)
{
	if (string && !builder->texts[string])
		builder->texts[string] =
			add_text(builder->view, profile_string(builder->profile, string));
	return builder->texts[string];
}

static uint32_t copy_name(struct builder *builder, uint32_t string)
{
	if (!builder->view->compares)
		return copy_text(builder, string);
	if (!builder->names[string]) {
		AUTO_FREE char *name = mem_strdup(profile_string(builder->profile, string));

		stable_name_cut(name);
		builder->names[string] = add_text(builder->view, name);
	}
	return builder->names[string];
}

static uint32_t add_frame(struct view *view, struct view_frame frame)
{
	return pool_add(&view->frames, &frame, sizeof(frame));
}

// Folded stacks have no mappings, and mark kinds with a suffix.
static enum view_kind kind_of(const char *name, bool in_kernel, bool is_inlined)
{
	if (name[0] == '[' && (!strcmp(name, FRAME_TRUNCATED) || !strcmp(name, FRAME_LOST)))
		return VIEW_GAP;
	if (in_kernel || text_ends_with(name, "_[k]"))
		return VIEW_KERNEL;
	return is_inlined || text_ends_with(name, "_[i]") ? VIEW_INLINED : VIEW_USER;
}

// As in pprof, all such code of a module is one function.
static void name_bare_address(struct view *view, struct view_frame *frame, const char *module,
			      uint64_t offset)
{
	AUTO_FREE char *name =
		mem_printf(module[0] == '[' ? "%s" : "[%s]", *module ? module : "unknown");
	AUTO_FREE char *place = mem_printf("%s%s0x%" PRIx64, module, *module ? "+" : "", offset);

	frame->name = add_text(view, name);
	frame->offset = *module || offset ? add_text(view, place) : 0;
}

static struct run expand_location(struct builder *builder, uint32_t index)
{
	const struct profile *profile = builder->profile;
	struct view *view = builder->view;
	struct profile_location location = profile->locations.items[index];
	struct profile_mapping mapping = location.mapping == NO_MAPPING
						 ? (struct profile_mapping){ 0 }
						 : profile->mappings.items[location.mapping];
	const char *module = text_basename(profile_string(profile, mapping.path));
	bool in_kernel =
		text_starts_with(module, KERNEL_MAPPING) ||
		(module[0] == '[' && location.address >> 63 && strcmp(module, "[vsyscall]") != 0);
	uint32_t module_text = add_text(view, module);
	size_t count;
	const struct profile_line *lines = profile_lines(profile, index, &count);
	struct run run = { builder->frames.count, MAX(count, 1) };

	for (size_t i = run.count; i--;) {
		struct view_frame frame = { .module = module_text };

		if (count) {
			const struct profile_function *function =
				profile_function(profile, lines[i].function);

			frame.name = copy_name(builder, function->name ?: function->system_name);
			frame.file = copy_text(builder, function->filename);
			frame.line = lines[i].line;
			frame.start_line = function->start_line;
		}
		if (!frame.name)
			name_bare_address(view, &frame, module,
					  location.address - mapping.start + mapping.file_offset);
		frame.kind = kind_of(view_text(view, frame.name), in_kernel, i + 1 < count);
		VEC_PUSH(&builder->frames, add_frame(view, frame));
	}
	return run;
}

static uint32_t copy_label_set(struct builder *builder, uint32_t set)
{
	struct view *view = builder->view;
	AUTO_VEC VEC(struct view_label) copies = { 0 };
	struct label_digits digits;
	size_t count;
	const struct profile_label *labels = profile_labels(builder->profile, set, &count);

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&copies,
			 { copy_text(builder, labels[i].key),
			   add_text(view, label_value(builder->profile, &labels[i], &digits)) });
	return pool_add(&view->label_sets, count ? (const void *)copies.items : "",
			count * sizeof(struct view_label));
}

static struct owner make_owner(struct builder *builder, uint32_t set)
{
	struct view *view = builder->view;
	uint32_t copy = copy_label_set(builder, set);
	uint32_t process = view_label(view, copy, LABEL_PROCESS);

	if (!process)
		return (struct owner){ true, copy, NO_FRAME };
	view->has_many_processes |= builder->side->process && builder->side->process != process;
	builder->side->process = process;
	return (struct owner){
		true, copy, add_frame(view, (struct view_frame){ process, .kind = VIEW_PROCESS })
	};
}

static void add_stack(struct builder *builder, uint32_t index, int64_t value)
{
	const struct profile_sample *sample = profile_sample(builder->profile, index);
	struct view *view = builder->view;
	struct owner *owner = &builder->owners[sample->labels];
	size_t depth;
	AUTO_FREE uint32_t *stack = profile_stack(builder->profile, sample->stack, &depth);

	if (!owner->is_known)
		*owner = make_owner(builder, sample->labels);
	builder->path.count = 0;
	if (!depth)
		VEC_PUSH(&builder->path,
			 add_frame(view, (struct view_frame){ add_text(view, FRAME_NO_STACK),
							      .kind = VIEW_GAP }));
	while (depth--) {
		struct run *run = &builder->locations[stack[depth]];

		if (!run->count)
			*run = expand_location(builder, stack[depth]);
		uint32_t *frames = VEC_GROW(&builder->path, run->count);

		for (size_t i = 0; i < run->count; i++)
			frames[i] = builder->frames.items[run->first + i];
	}
	VEC_PUSH(&view->stacks,
		 { stack_set_add(&view->paths, builder->path.items, builder->path.count),
		   (uint32_t)builder->path.count, owner->process, owner->labels, value, index,
		   (uint8_t)(builder->side - view->sides), owner->process != NO_FRAME });
}

static void builder_free(struct builder *builder)
{
	free(builder->texts);
	free(builder->names);
	free(builder->locations);
	free(builder->owners);
	VEC_FREE(&builder->frames);
	VEC_FREE(&builder->path);
}

int view_add(struct view *view, enum side side, const struct profile *profile, size_t value_index,
	     struct error *err)
{
	int64_t magnitude;
	int ret = sample_type_magnitude(profile, value_index, &magnitude, err);

	if (ret)
		return ret;
	AUTO(builder_free)
	struct builder builder = {
		.view = view,
		.side = &view->sides[side],
		.profile = profile,
		.texts = mem_alloc(pool_count(&profile->strings), sizeof(uint32_t)),
		.names = mem_alloc(pool_count(&profile->strings), sizeof(uint32_t)),
		.locations = mem_alloc(profile->locations.count, sizeof(struct run)),
		.owners = mem_alloc(pool_count(&profile->label_sets), sizeof(struct owner)),
	};

	// Most locations are one frame.
	builder.frames.items =
		vec_fit(NULL, &builder.frames.capacity, profile->locations.count, sizeof(uint32_t));
	pool_add_string(&view->texts, "");
	view->type = copy_text(&builder, profile->sample_types.items[value_index].type);
	view->unit = copy_text(&builder, profile->sample_types.items[value_index].unit);
	builder.side->kept += magnitude;
	builder.side->whole += magnitude;
	builder.side->ticks += sample_type_ticks(profile, value_index);
	builder.side->duration_ns += profile->duration_ns;
	builder.side->time_ns = builder.side->time_ns ?: profile->time_ns;
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		int64_t value = profile_values(profile, i)[value_index];

		if (value)
			add_stack(&builder, i, value);
	}
	return 0;
}

void view_add_hidden(struct view *view, enum side side, const struct profile *profile,
		     size_t value_index)
{
	AUTO(builder_free)
	struct builder builder = { .view = view,
				   .profile = profile,
				   .texts = mem_alloc(pool_count(&profile->strings),
						      sizeof(uint32_t)) };

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		int64_t value = profile_values(profile, i)[value_index];

		if (value)
			VEC_PUSH(&view->hidden,
				 { .labels = copy_label_set(&builder,
							    profile_sample(profile, i)->labels),
				   .value = value,
				   .sample = i,
				   .side = (uint8_t)side });
	}
}

void view_free(struct view *view)
{
	pool_free(&view->texts);
	pool_free(&view->frames);
	pool_free(&view->label_sets);
	stack_set_free(&view->paths);
	VEC_FREE(&view->stacks);
	VEC_FREE(&view->hidden);
	VEC_FREE(&view->renamed);
	*view = (struct view){ 0 };
}

uint32_t view_label(const struct view *view, uint32_t labels, const char *key)
{
	const struct view_label *list = pool_get(&view->label_sets, labels);

	for (size_t i = 0; i < pool_size(&view->label_sets, labels) / sizeof(*list); i++) {
		if (!strcmp(view_text(view, list[i].key), key))
			return list[i].value;
	}
	return 0;
}
