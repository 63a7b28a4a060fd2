#include "capture/window.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "profile/labels.h"
#include "profile/prune.h"

#define NO_LOCATION UINT32_MAX

// What a sample's labels depend on.
struct label_key {
	struct sample_owner owner;
	uint16_t end;
	uint16_t state;
	uint32_t has_container_name; // which may come late
};

struct window {
	struct window_options options;
	struct capture_result *result;
	struct profile *profile; // the result's
	struct locations *locations;
	uint64_t start_ns;
	uint32_t main_module_id;
	uint32_t truncated_location;
	uint32_t lost_location;
	struct pool label_keys;
	VEC(uint32_t) label_sets; // for each key
};

static struct profile_value_type value_type(struct profile *profile, const char *type,
					    const char *unit)
{
	uint32_t type_string = profile_add_string(profile, type);

	return (struct profile_value_type){ type_string, profile_add_string(profile, unit) };
}

struct window *window_create(const struct window_options *options)
{
	struct window *window = NEW(struct window);
	struct profile *profile = profile_create();

	VEC_PUSH(&profile->sample_types,
		 value_type(profile, options->off_cpu ? "switches" : "samples", "count"));
	VEC_PUSH(&profile->sample_types,
		 value_type(profile, options->off_cpu ? "blocked" : "cpu", "nanoseconds"));
	profile->period_type = *VEC_LAST(&profile->sample_types);
	profile->period = (int64_t)options->period_ns;
	profile->time_ns = (int64_t)clock_ns(CLOCK_REALTIME);
	*window = (struct window){
		.options = *options,
		.result = NEW(struct capture_result),
		.profile = profile,
		.locations = locations_create(profile, options->files, options->namer,
					      options->runtimes),
		.start_ns = monotonic_ns(),
		.truncated_location = NO_LOCATION,
		.lost_location = NO_LOCATION,
	};
	window->result->profile = profile;
	return window;
}

void window_destroy(struct window *window)
{
	if (!window)
		return;
	locations_destroy(window->locations);
	capture_result_destroy(window->result);
	pool_free(&window->label_keys);
	VEC_FREE(&window->label_sets);
	free(window);
}

struct label_list {
	struct profile *profile;
	struct profile_label items[16];
	size_t count;
};

static void add_text(struct label_list *list, const char *key, const char *text)
{
	if (!text || !*text)
		return;
	struct profile_label *label = &list->items[list->count++];

	label->key = profile_add_string(list->profile, key);
	label->text = profile_add_string(list->profile, text);
}

static void add_task_name(struct label_list *list, const char *key, const char *name)
{
	char terminated[TASK_NAME_BYTES + 1] = "";

	add_text(list, key, memcpy(terminated, name, TASK_NAME_BYTES));
}

static void add_id(struct label_list *list, const char *key, uint32_t id)
{
	if (id)
		list->items[list->count++] =
			(struct profile_label){ .key = profile_add_string(list->profile, key),
						.number = id,
						.is_number = true };
}

static uint32_t make_labels(struct window *window, const struct label_key *key,
			    const struct cgroup_identity *cgroup)
{
	const struct sample_owner *owner = &key->owner;
	struct label_list list = { .profile = window->profile };

	add_task_name(&list, "comm", owner->process_name);
	add_task_name(&list, "thread", owner->thread_name);
	add_id(&list, "pid", owner->pid);
	add_id(&list, "tid", owner->tid);
	add_text(&list, "cgroup", cgroup->path);
	add_text(&list, "container_id", cgroup->container_id);
	add_text(&list, "container", cgroup->names.name);
	add_text(&list, "image", cgroup->names.image);
	add_text(&list, "pod", cgroup->names.pod);
	add_text(&list, "namespace", cgroup->names.namespace);
	if (key->state != WAIT_NONE)
		add_text(&list, LABEL_STATE,
			 key->state == WAIT_BLOCKED ? STATE_BLOCKED : STATE_PREEMPTED);
	add_text(&list, LABEL_TRUNCATED, stack_end_name(key->end));
	return profile_add_labels(window->profile, list.items, list.count);
}

static uint32_t find_labels(struct window *window, const struct stack_sample *sample)
{
	const struct sample_owner *owner = sample->owner;
	const struct cgroup_identity *cgroup = cgroups_identify_task(
		window->options.cgroups, owner->cgroup_v2_id, owner->cgroup_v1_id, owner->pid);
	struct label_key key = { *owner, sample->end, sample->state, cgroup->names.name != NULL };

	if (!window->options.keep_threads)
		key.owner.tid = 0;
	uint32_t index = pool_add(&window->label_keys, &key, sizeof(key));

	if (index == window->label_sets.count)
		VEC_PUSH(&window->label_sets, make_labels(window, &key, cgroup));
	return window->label_sets.items[index];
}

static uint32_t marker(struct window *window, uint32_t *location, const char *name)
{
	if (*location == NO_LOCATION)
		*location = profile_add_marker(window->profile, name);
	return *location;
}

static void count_sample(struct sample_totals *totals, const struct stack_sample *sample,
			 uint64_t amount)
{
	totals->samples += amount;
	totals->ends[sample->end] += amount;
	totals->walked_in_kernel += sample->walker == WALKER_KERNEL ? amount : 0;
	totals->finished_in_userspace += sample->walker == WALKER_USERSPACE ? amount : 0;
}

size_t window_memory(const struct window *window)
{
	const struct profile *profile = window->profile;

	return locations_memory(window->locations) + pool_memory(&profile->stacks) +
	       pool_memory(&profile->samples) + pool_memory(&profile->label_sets) +
	       pool_memory(&window->label_keys) + profile->values.count * sizeof(int64_t);
}

#define MAX_FRAMES (MAX_KERNEL_FRAMES + MAX_MIXED_FRAMES)

static size_t list_frames(const struct stack_sample *sample, __u64 frames[MAX_FRAMES])
{
	size_t count = 0;

	// A return address is one past its call, and may belong to the next line or function.
	for (size_t i = 0; i < sample->kernel_frame_count; i++) {
		frames[count] = sample->kernel_frames[i] - (i > 0);
		count += frame_kind(frames[count]) == FRAME_KERNEL;
	}
	for (size_t i = 0; i < sample->user_frame_count; i++)
		frames[count++] = sample->user_frames[i];
	// Neither stack could be had, as when a virtual machine's guest was running.
	if (!count && !stack_end_name(sample->end))
		frames[count++] = unmapped_frame(0);
	return count;
}

// Returns the depth.
static size_t locate_frames(struct window *window, const __u64 *frames, size_t count,
			    enum stack_end end, uint32_t stack[MAX_FRAMES + 1])
{
	for (size_t i = 0; i < count; i++)
		stack[i] = locations_find(window->locations, frames[i]);
	if (stack_end_name(end))
		stack[count++] = marker(window, &window->truncated_location, FRAME_TRUNCATED);
	return count;
}

static bool has_stack(struct window *window, const __u64 *frames, size_t count, enum stack_end end)
{
	uint32_t stack[MAX_FRAMES + 1];
	uint32_t index;

	for (size_t i = 0; i < count; i++) {
		if (!locations_have(window->locations, frames[i]))
			return false;
	}
	size_t depth = locate_frames(window, frames, count, end, stack);

	return pool_find(&window->profile->stacks, stack, depth * sizeof(*stack), &index);
}

void window_add(struct window *window, const struct stack_sample *given)
{
	struct stack_sample sample = *given;
	size_t bytes = window_memory(window);
	uint32_t stack[MAX_FRAMES + 1];
	__u64 frames[MAX_FRAMES];

	// The user frames would seem to have called the last kernel frame that fitted.
	if (sample.kernel_frame_count >= window->options.kernel_depth) {
		sample.user_frame_count = 0;
		sample.end = END_DEPTH_LIMIT;
	}
	size_t count = list_frames(&sample, frames);

	if (bytes / 2 > window->options.max_bytes) {
		window_add_lost(window, LOST_MEMORY_BUDGET, sample.count, sample.total_ns);
		return;
	}
	if (bytes > window->options.max_bytes && !has_stack(window, frames, count, sample.end)) {
		count = MIN(count, 1);
		sample.end = END_MEMORY_BUDGET;
	}
	size_t depth = locate_frames(window, frames, count, sample.end, stack);
	struct profile_sample added = { profile_add_stack(window->profile, stack, depth),
					find_labels(window, &sample) };

	profile_add_sample(window->profile, added,
			   (int64_t[]){ (int64_t)sample.count, (int64_t)sample.total_ns });
	count_sample(&window->result->totals, &sample, sample.count);
	count_sample(&window->result->times, &sample, sample.total_ns);
}

void window_add_lost(struct window *window, enum lost_reason reason, uint64_t count,
		     uint64_t total_ns)
{
	if (!count)
		return;
	struct profile *profile = window->profile;
	uint32_t location = marker(window, &window->lost_location, FRAME_LOST);
	struct profile_sample added = { profile_add_stack(profile, &location, 1),
					profile_add_labels(profile, NULL, 0) };

	profile_add_sample(profile, added, (int64_t[]){ (int64_t)count, (int64_t)total_ns });
	window->result->totals.samples += count;
	window->result->totals.lost[reason] += count;
	window->result->times.samples += total_ns;
	window->result->times.lost[reason] += total_ns;
}

void window_name_module(struct window *window, uint32_t module_id)
{
	locations_name_module(window->locations, module_id);
}

void window_name_runtime_frames(struct window *window)
{
	locations_name_runtime_frames(window->locations, false);
}

void window_name_all(struct window *window)
{
	locations_name_all(window->locations);
}

void window_stop_waiting(struct window *window)
{
	window->result->names_shed |= locations_are_waiting(window->locations);
	locations_stop_waiting(window->locations);
}

void window_close(struct window *window, uint64_t end_ns, uint32_t main_module_id)
{
	window->profile->duration_ns =
		(int64_t)(MAX(end_ns, window->start_ns + 1) - window->start_ns);
	window->main_module_id = main_module_id;
	locations_name_runtime_frames(window->locations, true);
	runtime_set_end_window(window->options.runtimes);
	locations_name_all(window->locations);
}

// Without a target's own, readers had better take a program for the main binary than the kernel.
static uint32_t hottest_file_mapping(const struct capture_result *result)
{
	const struct profile *profile = result->profile;

	VEC_FOREACH(module, &result->modules) {
		const char *path = profile_string(profile, module->path);

		if (*path != '/' || strstr(path, ".so"))
			continue;
		VEC_FOREACH(mapping, &profile->mappings) {
			if (mapping->path == module->path)
				return (uint32_t)(mapping - profile->mappings.items);
		}
	}
	return NO_MAPPING;
}

// Pruning makes a stack whole if it was cut only above its goroutine's entry.
static void recount_ends(const struct profile *profile, size_t value_index, uint64_t *ends)
{
	uint64_t still_cut[END_COUNT] = { 0 };

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		const char *reason = label_text(profile, profile_sample(profile, sample)->labels,
						LABEL_TRUNCATED);

		for (enum stack_end end = END_DEPTH_LIMIT; *reason && end < END_COUNT; end++) {
			if (!strcmp(reason, stack_end_name(end)))
				still_cut[end] +=
					(uint64_t)profile_values(profile, sample)[value_index];
		}
	}
	for (enum stack_end end = END_DEPTH_LIMIT; end < END_COUNT; end++) {
		ends[END_COMPLETE] += ends[end] - still_cut[end];
		ends[end] = still_cut[end];
	}
}

struct capture_result *window_take_result(struct window *window)
{
	if (locations_are_waiting(window->locations))
		return NULL;
	uint32_t main_mapping = locations_mapping_of(window->locations, window->main_module_id);

	locations_summarize(window->locations, window->result);
	if (main_mapping == NO_MAPPING)
		main_mapping = hottest_file_mapping(window->result);
	if (main_mapping != NO_MAPPING)
		profile_set_main_mapping(window->profile, main_mapping);
	profile_prune(window->profile);
	recount_ends(window->profile, 0, window->result->totals.ends);
	recount_ends(window->profile, 1, window->result->times.ends);
	return TAKE(window->result);
}
