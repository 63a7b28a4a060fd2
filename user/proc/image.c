#include "proc/image.h"

#include "base/clock.h"
#include "base/numbers.h"

// A program and its first libraries are mapped before anything else.
#define FIRST_MAPPINGS 64

struct image *image_create(uint32_t pid, uint64_t started_ns, struct image *older)
{
	struct image *image = NEW(struct image);

	*image = (struct image){
		.pid = pid,
		.started_ns = started_ns,
		.active_ns = started_ns,
		.ended_ns = NO_DEADLINE,
		.older = older,
		.space = address_space_create(),
		.blind_from_ns = NO_DEADLINE,
	};
	if (older)
		older->ended_ns = MIN(older->ended_ns, started_ns);
	return image;
}

void image_destroy(struct image *image)
{
	address_space_release(image->space);
	root_release(image->root);
	free(image);
}

void image_inherit(struct image *child, const struct image *parent)
{
	address_space_release(child->space);
	child->space = address_space_hold(parent->space);
	child->is_fork = true;
	child->listed_mappings = parent->listed_mappings;
	child->parent_pid = parent->pid;
	child->program_addr = parent->program_addr;
	child->unlisted_pid = parent->unlisted_pid;
	child->blind_from_ns = parent->blind_from_ns;
	child->lists_slowly = parent->lists_slowly;
	child->is_sparse = parent->is_sparse;
	child->unrecorded_ns = parent->unrecorded_ns;
}

void image_note_activity(struct image *image, uint64_t time_ns)
{
	image->active_ns = MAX(image->active_ns, time_ns);
	image->dozing_ns = 0;
}

static bool is_first(const void *context __attribute__((unused)), const struct mapping *mapping)
{
	return mapping->from_version <= FIRST_MAPPINGS;
}

static bool is_first_or_sampled(const void *context, const struct mapping *mapping)
{
	return mapping->was_sampled || is_first(context, mapping);
}

void image_make_sparse(struct image *image, uint64_t time_ns, size_t max_mappings)
{
	image->is_sparse = true;
	image->unrecorded_ns = MAX(image->unrecorded_ns, image->space->changed_ns);
	address_space_keep_if(&image->space, is_first_or_sampled, NULL, time_ns);
	if (image->space->current.count > max_mappings)
		address_space_keep_if(&image->space, is_first, NULL, time_ns);
}

bool image_map(struct image *image, const struct code_region *region, uint64_t time_ns,
	       size_t max_mappings)
{
	uint32_t version = image->space->version;

	if (!image->is_sparse &&
	    image->space->current.count + image->space->replaced.count >= max_mappings)
		image_make_sparse(image, time_ns, max_mappings / 2);
	if (!image->is_sparse)
		return address_space_map(&image->space, region, time_ns);
	image->unrecorded_ns = MAX(image->unrecorded_ns, time_ns);
	address_space_displace(&image->space, region, time_ns);
	return image->space->version != version;
}

void image_drop_mappings(struct image *image)
{
	address_space_release(image->space);
	image->space = address_space_create();
	image->unlisted_pid = image->pid;
	image->listed_ns = 0;
	image->listed_mappings = 0;
	image->dozing_ns = 0;
}

size_t image_memory(const struct image *image)
{
	const struct address_space *space = image->space;

	return (space->current.count + space->replaced.count) * MAPPING_BYTES / space->users;
}

struct mapping *image_find_code(const struct image *image, uint64_t runtime_addr, uint64_t time_ns)
{
	if (time_ns >= image->blind_from_ns)
		return NULL;
	return address_space_find(image->space, runtime_addr, time_ns);
}

bool image_is_known_at(const struct image *image, uint64_t time_ns)
{
	return !image->unlisted_pid && !image->is_sparse && time_ns < image->blind_from_ns;
}
