#include "proc/address_space.h"

#include <search.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

// Ranges that overlap compare as equal.
static int compare_mappings(const void *a, const void *b)
{
	const struct mapping *left = a;
	const struct mapping *right = b;

	return left->end <= right->start ? -1 : left->start >= right->end;
}

struct mapping *address_space_overlap(const struct address_space *space, uint64_t start,
				      uint64_t end)
{
	struct mapping key = { .start = start, .end = end };
	struct mapping **found = tfind(&key, &space->tree, compare_mappings);

	return found ? *found : NULL;
}

static struct mapping hold_source(struct mapping mapping)
{
	if (mapping.source)
		mapping.source->users++;
	if (mapping.original)
		mapping.original->users++;
	return mapping;
}

static void release_source(struct mapping_source *source)
{
	if (!source || --source->users)
		return;
	mapped_file_release(source->file);
	free((void *)source->region.path);
	free(source);
}

static void release_sources(struct mapping mapping)
{
	release_source(mapping.source);
	release_source(mapping.original);
}

static struct mapping_source *create_source(const struct code_region *region, uint64_t mapped_ns)
{
	struct mapping_source *source = NEW(struct mapping_source);

	source->region = *region;
	source->region.path = mem_strdup(region->path);
	source->region.next_file = NULL;
	source->mapped_ns = mapped_ns;
	return source;
}

static void insert(struct address_space *space, struct mapping mapping)
{
	mapping = hold_source(mapping);
	mapping.index = (uint32_t)space->current.count;
	VEC_PUSH(&space->current, mem_copy(&mapping, sizeof(mapping)));
	if (!tsearch(*VEC_LAST(&space->current), &space->tree, compare_mappings))
		abort();
}

// The caller gets its hold on the source.
static struct mapping take_out(struct address_space *space, struct mapping *mapping)
{
	struct mapping *last = space->current.items[--space->current.count];
	struct mapping taken = *mapping;

	last->index = mapping->index;
	space->current.items[last->index] = last;
	tdelete(mapping, &space->tree, compare_mappings);
	free(mapping);
	return taken;
}

struct address_space *address_space_create(void)
{
	struct address_space *space = NEW(struct address_space);

	space->version = 1;
	return address_space_hold(space);
}

struct address_space *address_space_hold(struct address_space *space)
{
	space->users++;
	return space;
}

void address_space_release(struct address_space *space)
{
	if (--space->users)
		return;
	while (space->current.count)
		release_sources(take_out(space, *VEC_LAST(&space->current)));
	address_space_forget(space, NO_DEADLINE);
	VEC_FREE(&space->current);
	VEC_FREE(&space->replaced);
	free(space);
}

static struct address_space *make_private(struct address_space **space)
{
	struct address_space *shared = *space;

	if (shared->users == 1)
		return shared;
	struct address_space *copy = *space = address_space_create();

	copy->version = shared->version;
	copy->changed_ns = shared->changed_ns;
	VEC_FOREACH(mapping, &shared->current)
		insert(copy, **mapping);
	VEC_FOREACH(mapping, &shared->replaced)
		VEC_PUSH(&copy->replaced, hold_source(*mapping));
	address_space_release(shared);
	return copy;
}

bool code_region_is_anonymous(const struct code_region *region)
{
	// Memory that is shared or has huge pages has an inode, and such a name.
	static const char *const prefixes[] = { "/dev/zero", "/anon_hugepage", "/SYSV",
						"[anon_shmem:" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		if (text_starts_with(region->path, prefixes[i]) &&
		    !strchr(region->path + strlen(prefixes[i]), '/'))
			return true;
	}
	return !region->inode && strcmp(region->path, VDSO_PATH) != 0;
}

bool code_region_may_be_copy(const struct code_region *region)
{
	return code_region_is_anonymous(region) || text_ends_with(region->path, " (deleted)");
}

// Whether the mapping has the same bytes of the same inode at those addresses that they share.
static bool agrees(const struct mapping *mapping, const struct code_region *region)
{
	if (mapping->kind == MAPPING_COPY)
		return code_region_may_be_copy(region) && !region->may_change;
	if (!mapping->source || code_region_is_anonymous(region))
		return !mapping->source && code_region_is_anonymous(region);
	const struct code_region *own = &mapping->source->region;

	return own->device == region->device && own->inode == region->inode &&
	       own->start - own->file_offset == region->start - region->file_offset;
}

static bool covers(const struct mapping *mapping, const struct code_region *region)
{
	return mapping && mapping->start <= region->start && mapping->end >= region->end &&
	       agrees(mapping, region);
}

// Gives [start, end) to a region, or to that part of it.
struct change {
	uint64_t start;
	uint64_t end;
	uint64_t mapped_ns; // 0 if that is not known
	uint64_t old_until_ns;
	uint64_t new_from_ns;
};

// Keeps what lies outside the change as it is.
static void retire(struct address_space *space, struct mapping *mapping, struct change change)
{
	struct mapping old = take_out(space, mapping);
	struct mapping rest = old;

	if (old.start < change.start) {
		rest.end = old.start = change.start;
		insert(space, rest);
	}
	if (old.end > change.end) {
		rest.end = old.end;
		rest.start = old.end = change.end;
		insert(space, rest);
	}
	old.until_ns = MAX(change.old_until_ns, old.from_ns);
	old.until_version = space->version;
	VEC_PUSH(&space->replaced, old);
}

// The binary whose code the region takes the place of, or NULL.
static struct mapping_source *find_original(const struct address_space *space,
					    const struct code_region *region, struct change change)
{
	const struct mapping *old = address_space_overlap(space, change.start, change.end);

	if (region->next_file)
		return create_source(region->next_file, 0);
	if (!old || !code_region_may_be_copy(region))
		return NULL;
	if (old->original || !mapping_has_binary(old))
		return old->original;
	return old->source->region.inode && old->source->region.inode != region->inode ? old->source
										       : NULL;
}

static void replace(struct address_space *space, const struct code_region *region,
		    struct change change)
{
	struct mapping mapping = {
		.start = change.start,
		.end = change.end,
		.original = find_original(space, region, change),
		.from_ns = change.new_from_ns,
		.until_ns = NO_DEADLINE,
		.from_version = ++space->version,
		.until_version = UINT32_MAX,
		.may_change = region->may_change,
	};

	for (struct mapping *old; (old = address_space_overlap(space, change.start, change.end));)
		retire(space, old, change);
	if (!code_region_is_anonymous(region))
		mapping.source = create_source(region, change.mapped_ns);
	insert(space, mapping);
	space->changed_ns = MAX(space->changed_ns, change.new_from_ns);
}

// Only an open file is known not to have been rewritten, and to have kept its inode's number.
static bool is_unchanged(const struct mapping_source *source)
{
	return !source || (source->file && mapped_file_is_held_intact(source->file));
}

// Whether the record of a region tells of nothing new. It may follow a write to a copy of a binary.
static bool is_repeated(const struct mapping *old, const struct code_region *region)
{
	if (!covers(old, region) || old->kind == MAPPING_COPY ||
	    (old->original && !(old->may_change && region->may_change)))
		return false;
	return is_unchanged(old->source);
}

bool address_space_map(struct address_space **space, const struct code_region *region,
		       uint64_t time_ns)
{
	const struct mapping *old = address_space_overlap(*space, region->start, region->end);

	if (region->start >= region->end || is_repeated(old, region))
		return false;
	replace(make_private(space), region,
		(struct change){ region->start, region->end, time_ns, time_ns, time_ns });
	return true;
}

bool address_space_reconcile(struct address_space **space, const struct code_region *region,
			     uint64_t since_ns, uint64_t listed_ns)
{
	uint32_t version = (*space)->version;

	for (uint64_t start = region->start, end; start < region->end; start = end) {
		const struct mapping *old = NULL;

		// Narrows to the mapping at `start`, or to the gap before the next one.
		for (end = region->end;
		     (old = address_space_overlap(*space, start, end)) && old->start > start;)
			end = old->start;
		if (old)
			end = MIN(end, old->end);
		if (!old || (old->from_ns < listed_ns && !agrees(old, region)))
			replace(make_private(space), region,
				(struct change){ start, end, 0, since_ns,
						 old ? listed_ns : since_ns });
	}
	return (*space)->version != version;
}

static void retire_whole(struct address_space *space, struct mapping *mapping, uint64_t time_ns)
{
	retire(space, mapping,
	       (struct change){ mapping->start, mapping->end, .old_until_ns = time_ns });
}

bool address_space_keep_if(struct address_space **space,
			   bool (*keeps)(const void *context, const struct mapping *mapping),
			   const void *context, uint64_t time_ns)
{
	uint32_t version = (*space)->version;

	// A copy has its mappings in the same order.
	for (size_t i = (*space)->current.count; i--;) {
		if (keeps(context, (*space)->current.items[i]))
			continue;
		make_private(space)->version = version + 1;
		retire_whole(*space, (*space)->current.items[i], time_ns);
	}
	return (*space)->version != version;
}

bool address_space_displace(struct address_space **space, const struct code_region *region,
			    uint64_t time_ns)
{
	struct mapping *old = address_space_overlap(*space, region->start, region->end);

	if (!old || region->start >= region->end || is_repeated(old, region))
		return false;
	make_private(space)->version++;
	while ((old = address_space_overlap(*space, region->start, region->end)))
		retire_whole(*space, old, time_ns);
	(*space)->changed_ns = MAX((*space)->changed_ns, time_ns);
	return true;
}

// A source without users, for that code in the mapping.
static struct mapping_source *source_of_found(const struct mapping *mapping,
					      const struct found_code *found,
					      enum mapping_kind kind)
{
	const struct mapping_source *whole =
		kind == MAPPING_COPY ? mapping->original : mapping->source;
	struct mapping_source *source = create_source(&whole->region, whole->mapped_ns);

	source->elf_start = found->file->elf_start;
	source->region.start = found->start;
	source->region.end = found->end;
	source->region.file_offset = found->file_offset + source->elf_start;
	source->file = mapped_file_hold(found->file);
	return source;
}

// The parts of `whole`, which the caller gets holds on.
static void split(struct mapping whole, const struct found_code *found, size_t count,
		  enum mapping_kind kind, struct mapping *parts, size_t *part_count)
{
	struct mapping rest = whole;

	// Where no copy was found, later code is not compared again.
	if (!count)
		rest.original = NULL;
	for (const struct found_code *at = found; at < found + count; at++) {
		struct mapping part = rest;

		part.start = MAX(at->start, rest.start);
		part.end = MIN(at->end, whole.end);
		if (part.start >= part.end)
			continue;
		rest.end = part.start;
		if (rest.start < rest.end)
			parts[(*part_count)++] = hold_source(rest);
		part.source = source_of_found(&whole, at, kind);
		part.kind = kind;
		parts[(*part_count)++] = hold_source(part);
		rest.start = part.end;
	}
	rest.end = whole.end;
	if (rest.start < rest.end)
		parts[(*part_count)++] = hold_source(rest);
}

void address_space_settle(struct address_space *space, const struct mapping *mapping,
			  const struct found_code *found, size_t count, enum mapping_kind kind,
			  enum mapping_kind kind_of_rest)
{
	AUTO_FREE struct mapping *parts = mem_alloc(2 * count + 1, sizeof(*parts));
	AUTO_VEC VEC(struct mapping) remains = { 0 };

	VEC_APPEND(&remains, space->replaced.items, space->replaced.count);
	space->replaced.count = 0;
	for (size_t i = space->current.count; i--;) {
		if (mapping_is_part_of(space->current.items[i], mapping))
			VEC_PUSH(&remains, take_out(space, space->current.items[i]));
	}
	VEC_FOREACH(whole, &remains) {
		bool is_current = whole->until_version == UINT32_MAX;
		size_t part_count = 0;

		if (whole->kind != MAPPING_UNSETTLED || !mapping_is_part_of(whole, mapping)) {
			parts[part_count++] = hold_source(*whole);
		} else {
			whole->kind = kind_of_rest;
			split(*whole, found, is_current || kind != MAPPING_COPY ? count : 0, kind,
			      parts, &part_count);
		}
		for (size_t i = 0; i < part_count; i++) {
			if (is_current)
				insert(space, parts[i]);
			else
				VEC_PUSH(&space->replaced, hold_source(parts[i]));
			release_sources(parts[i]);
		}
		release_sources(*whole);
	}
	space->version++;
}

struct mapping *address_space_find(const struct address_space *space, uint64_t process_addr,
				   uint64_t time_ns)
{
	struct mapping *mapping =
		process_addr == UINT64_MAX
			? NULL
			: address_space_overlap(space, process_addr, process_addr + 1);

	if (mapping && mapping->from_ns <= time_ns)
		return mapping;
	for (size_t i = space->replaced.count; i--;) {
		mapping = &space->replaced.items[i];
		if (process_addr >= mapping->start && process_addr < mapping->end &&
		    mapping->from_ns <= time_ns)
			return time_ns < mapping->until_ns ? mapping : NULL;
	}
	return NULL;
}

void address_space_forget(struct address_space *space, uint64_t before_ns)
{
	size_t kept = 0;

	VEC_FOREACH(mapping, &space->replaced) {
		if (mapping->until_ns < before_ns)
			release_sources(*mapping);
		else
			space->replaced.items[kept++] = *mapping;
	}
	space->replaced.count = kept;
}
