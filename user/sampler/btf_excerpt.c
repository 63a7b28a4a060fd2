#include "sampler/btf_excerpt.h"

#include <errno.h>
#include <string.h>

#include "base/pool.h"
#include "base/scope.h"

struct builder {
	const struct btf *from;
	struct btf *to;
	uint32_t *new_ids; // by the old id; 0 until the type is copied
	int failure;
};

// Types are copied when they are first referred to. Their own references are renumbered later.
static uint32_t copy_type(struct builder *builder, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(builder->from, id);

	if (!id || !type)
		return 0;
	if (!builder->new_ids[id]) {
		int added = btf__add_type(builder->to, builder->from, type);

		builder->failure = added < 0 ? added : builder->failure;
		builder->new_ids[id] = added < 0 ? 0 : (uint32_t)added;
	}
	return builder->new_ids[id];
}

// The index-th reference of a type of the excerpt, or NULL. It moves when a type is added.
static __u32 *reference_of(struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_mod(type) || btf_is_typedef(type) || btf_is_ptr(type))
		       ? &type->type
		       : NULL;
}

static void renumber(struct builder *builder, uint32_t id)
{
	bool is_pointer = btf_is_ptr(btf__type_by_id(builder->to, id));
	const __u32 *old;

	for (uint32_t i = 0; (old = reference_of(builder->to, id, i)); i++) {
		uint32_t copy = is_pointer ? 0 : copy_type(builder, *old);
		__u32 *moved = reference_of(builder->to, id, i);

		if (moved)
			*moved = copy;
	}
}

// "" for a type from which no relocation can start.
static const char *root_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	bool may_be_root = btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type);

	return (may_be_root ? btf__name_by_offset(btf, type->name_off) : NULL) ?: "";
}

// Without a flavour, as in task_struct___old.
static size_t stem_length(const char *name)
{
	const char *flavour = *name ? strstr(name + 1, "___") : NULL;

	return flavour ? (size_t)(flavour - name) : strlen(name);
}

struct btf *btf_excerpt_create(const struct btf *kernel, const struct btf *const *objects,
			       size_t count)
{
	AUTO(pool_free) struct pool names = { 0 };
	AUTO_FREE uint32_t *new_ids = mem_alloc(btf__type_cnt(kernel), sizeof(*new_ids));
	struct builder builder = { kernel, btf__new_empty(), new_ids, 0 };

	if (!builder.to)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		for (uint32_t id = 1; id < btf__type_cnt(objects[i]); id++)
			pool_add(&names, root_name(objects[i], id),
				 stem_length(root_name(objects[i], id)));
	}
	for (uint32_t id = 1, end = btf__type_cnt(kernel); id < end; id++) {
		const char *name = root_name(kernel, id);

		if (*name && pool_find(&names, name, stem_length(name), &(uint32_t){ 0 }))
			copy_type(&builder, id);
	}
	for (uint32_t id = 1; id < btf__type_cnt(builder.to); id++)
		renumber(&builder, id);
	if (!builder.failure)
		return builder.to;
	btf__free(builder.to);
	errno = -builder.failure;
	return NULL;
}
