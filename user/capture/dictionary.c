#include "capture/dictionary.h"

#include "capture/result.h"
#include "container/units.h"

// With a second stack above the leaf, and markers.
#define MAX_DEPTH (2 * (MAX_KERNEL_FRAMES + MAX_MIXED_FRAMES + 2))
// What a location takes in all the tables, with its share of the names that are to come.
#define LOCATION_BYTES 256

// What a sample's labels depend on, besides those of its source.
struct label_key {
	struct sample_owner owner;
	uint32_t end;
	uint32_t known_of_cgroup; // how many of its path, container id and name; each may come late
};

struct dictionary *dictionary_create(const struct dictionary_parts *parts)
{
	struct dictionary *dictionary = NEW(struct dictionary);
	struct profile *profile = profile_create();
	uint32_t truncated = profile_add_marker(profile, FRAME_TRUNCATED);
	uint32_t lost = profile_add_marker(profile, FRAME_LOST);

	*dictionary = (struct dictionary){
		.profile = profile,
		.locations = locations_create(profile, parts->files, parts->namer, parts->runtimes),
		.lost_stack = profile_add_stack(profile, &lost, 1),
		.created_ns = monotonic_ns(),
		.parts = *parts,
		.users = 1,
		.truncated_location = truncated,
	};
	return dictionary;
}

struct dictionary *dictionary_hold(struct dictionary *dictionary)
{
	dictionary->users++;
	return dictionary;
}

void dictionary_release(struct dictionary *dictionary)
{
	if (--dictionary->users)
		return;
	locations_destroy(dictionary->locations);
	profile_destroy(dictionary->profile);
	pool_free(&dictionary->label_keys);
	VEC_FREE(&dictionary->label_sets);
	VEC_FREE(&dictionary->label_key);
	free(dictionary);
}

size_t dictionary_memory(const struct dictionary *dictionary)
{
	const struct profile *profile = dictionary->profile;

	return profile->locations.count * LOCATION_BYTES + stack_set_memory(&profile->stacks) +
	       pool_memory(&profile->label_sets) + pool_memory(&dictionary->label_keys);
}

static size_t list_frames(const struct sample *sample, __u64 frames[MAX_DEPTH])
{
	size_t count = 0;

	for (; count < sample->above.count; count++)
		frames[count] = sample->above.items[count];
	// A return address is one past its call, and may belong to the next line or function.
	for (size_t i = 0; i < sample->kernel.count; i++) {
		frames[count] = sample->kernel.items[i] - (i > 0);
		count += frame_kind(frames[count]) == FRAME_KERNEL;
	}
	for (size_t i = 0; i < sample->user.count; i++)
		frames[count++] = sample->user.items[i];
	// Neither stack could be had, as when a virtual machine's guest was running.
	if (!count && !stack_end_name(sample->end))
		frames[count++] = unmapped_frame(0);
	return count;
}

// Returns the stack's depth, or 0 if a frame has no location and none may be added.
static size_t locate_frames(struct dictionary *dictionary, const struct sample *sample,
			    bool may_add, uint32_t stack[MAX_DEPTH])
{
	__u64 frames[MAX_DEPTH];
	size_t depth = list_frames(sample, frames);

	for (size_t i = 0; i < depth; i++) {
		if (!may_add && !locations_have(dictionary->locations, frames[i]))
			return 0;
		stack[i] = locations_find(dictionary->locations, frames[i]);
	}
	if (stack_end_name(sample->end))
		stack[depth++] = dictionary->truncated_location;
	return depth;
}

uint32_t dictionary_add_stack(struct dictionary *dictionary, const struct sample *sample)
{
	uint32_t stack[MAX_DEPTH];

	return profile_add_stack(dictionary->profile, stack,
				 locate_frames(dictionary, sample, true, stack));
}

bool dictionary_has_stack(struct dictionary *dictionary, const struct sample *sample)
{
	uint32_t stack[MAX_DEPTH];
	size_t depth = locate_frames(dictionary, sample, false, stack);

	return depth && profile_has_stack(dictionary->profile, stack, depth);
}

struct label_list {
	struct profile *profile;
	struct profile_label items[12 + MAX_SAMPLE_LABELS];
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

static uint32_t make_labels(struct profile *profile, const struct label_key *key,
			    const struct sample *sample, const struct cgroup_identity *cgroup)
{
	const struct sample_owner *owner = &key->owner;
	struct label_list list = { .profile = profile };
	AUTO_FREE char *unit =
		cgroup->path && !cgroup->container_id ? unit_of_cgroup(cgroup->path) : NULL;

	add_task_name(&list, "comm", owner->process_name);
	add_task_name(&list, "thread", owner->thread_name);
	add_id(&list, "pid", owner->pid);
	add_id(&list, "tid", owner->tid);
	add_text(&list, "cgroup", cgroup->path);
	add_text(&list, "unit", unit);
	add_text(&list, "container_id", cgroup->container_id);
	add_text(&list, "container", cgroup->names.name);
	add_text(&list, "image", cgroup->names.image);
	add_text(&list, "pod", cgroup->names.pod);
	add_text(&list, "namespace", cgroup->names.namespace);
	for (size_t i = 0; i < sample->label_count; i++)
		add_text(&list, sample->labels[i].key, sample->labels[i].value);
	add_text(&list, LABEL_TRUNCATED, stack_end_name(key->end));
	return profile_add_labels(profile, list.items, list.count);
}

uint32_t dictionary_add_labels(struct dictionary *dictionary, const struct sample *sample)
{
	const struct sample_owner *owner = &sample->owner;
	const struct cgroup_identity *cgroup = cgroups_identify_task(
		dictionary->parts.cgroups, owner->cgroup_v2_id, owner->cgroup_v1_id, owner->pid);
	struct label_key key = { *owner, sample->end,
				 !!cgroup->path + !!cgroup->container_id + !!cgroup->names.name };

	if (!dictionary->parts.keep_threads)
		key.owner.tid = 0;
	struct buffer *bytes = &dictionary->label_key;

	bytes->count = 0;
	buffer_put(bytes, &key, sizeof(key));
	for (size_t i = 0; i < sample->label_count; i++) {
		buffer_put_string(bytes, sample->labels[i].key);
		buffer_put_string(bytes, sample->labels[i].value ?: "");
	}
	uint32_t index = pool_add(&dictionary->label_keys, bytes->items, bytes->count);

	if (index == dictionary->label_sets.count)
		VEC_PUSH(&dictionary->label_sets,
			 make_labels(dictionary->profile, &key, sample, cgroup));
	return dictionary->label_sets.items[index];
}
