#include "sampler/tables.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/scope.h"
#include "sampler/run_space.h"
#include "sampler/skeleton.h"

struct mapped_array {
	void *items;
	size_t bytes;
};

struct tables {
	void (*wait_out)(void *context);
	void *context;
	int processes_fd;
	int pages_fd;
	const struct bpf_map *rule_cache;
	struct mapped_array slots;
	struct mapped_array blocks;
	struct mapped_array rules;
	struct run_space slot_space;
	struct run_space block_space;
	uint64_t evictions_at_clearing; // of the rule cache
	struct pool known_rules;	// an item's id is its place in `rules`
};

static void unlink_process(void *context, uint64_t pid)
{
	struct tables *tables = context;

	bpf_map_delete_elem(tables->processes_fd, &(__u32){ (__u32)pid });
}

static void unlink_page(void *context, uint64_t page)
{
	struct tables *tables = context;

	bpf_map_delete_elem(tables->pages_fd, &page);
}

static void wait_out(void *context)
{
	struct tables *tables = context;

	tables->wait_out(tables->context);
}

static int map_array(const struct bpf_map *map, struct mapped_array *array, struct error *err)
{
	size_t bytes = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *items = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (items == MAP_FAILED)
		return error_set(err, -errno, "map the BPF array %s", bpf_map__name(map));
	*array = (struct mapped_array){ items, bytes };
	return 0;
}

static struct run_space make_space(struct tables *tables, const struct bpf_map *array,
				   const struct bpf_map *links,
				   void (*unlink_key)(void *, uint64_t))
{
	return (struct run_space){
		.capacity = bpf_map__max_entries(array),
		.max_keys = bpf_map__max_entries(links),
		.unlink = unlink_key,
		.wait_out = wait_out,
		.context = tables,
	};
}

static void start_rules(struct tables *tables)
{
	pool_free(&tables->known_rules);
	pool_add(&tables->known_rules, &(struct rule){ 0 }, sizeof(struct rule));
}

int tables_create(struct sonde_bpf *bpf, void (*wait)(void *context), void *context,
		  struct tables **out, struct error *err)
{
	struct tables *tables = NEW(struct tables);

	tables->wait_out = wait;
	tables->context = context;
	tables->processes_fd = bpf_map__fd(bpf->maps.processes);
	tables->pages_fd = bpf_map__fd(bpf->maps.pages);
	tables->rule_cache = bpf->maps.rule_cache;
	tables->slot_space =
		make_space(tables, bpf->maps.table_slots, bpf->maps.processes, unlink_process);
	tables->block_space =
		make_space(tables, bpf->maps.row_blocks, bpf->maps.pages, unlink_page);
	start_rules(tables);

	int ret = map_array(bpf->maps.table_slots, &tables->slots, err);

	if (!ret)
		ret = map_array(bpf->maps.row_blocks, &tables->blocks, err);
	if (!ret)
		ret = map_array(bpf->maps.rules, &tables->rules, err);
	if (ret) {
		tables_destroy(tables);
		return ret;
	}
	*out = tables;
	return 0;
}

static void unmap_array(struct mapped_array *array)
{
	if (array->items)
		munmap(array->items, array->bytes);
}

void tables_destroy(struct tables *tables)
{
	if (!tables)
		return;
	log_debug("installed %u rules; evicted %llu pages of rows and %llu process tables",
		  pool_count(&tables->known_rules),
		  (unsigned long long)tables->block_space.evictions,
		  (unsigned long long)tables->slot_space.evictions);
	unmap_array(&tables->slots);
	unmap_array(&tables->blocks);
	unmap_array(&tables->rules);
	run_space_free(&tables->slot_space);
	run_space_free(&tables->block_space);
	pool_free(&tables->known_rules);
	free(tables);
}

void tables_install_process(struct tables *tables, __u32 pid, const struct table_header *header,
			    const struct table_mapping *mappings)
{
	union table_slot *slots = tables->slots.items;
	uint32_t first;

	if (!run_space_reserve(&tables->slot_space, pid, 1U + header->mapping_count, &first))
		return;
	slots[first].header = *header;
	for (size_t i = 0; i < header->mapping_count; i++)
		slots[first + 1 + i].mapping = mappings[i];
	if (bpf_map_update_elem(tables->processes_fd, &pid, &first, BPF_ANY))
		run_space_unlink(&tables->slot_space, pid);
}

void tables_remove_process(struct tables *tables, __u32 pid)
{
	run_space_unlink(&tables->slot_space, pid);
}

bool tables_have_process(const struct tables *tables, __u32 pid)
{
	return run_space_has(&tables->slot_space, pid);
}

size_t tables_max_mappings(const struct tables *tables)
{
	return MIN(tables->slot_space.capacity - 1, MAX_TABLE_MAPPINGS);
}

static bool rules_are_full(const struct tables *tables)
{
	return pool_count(&tables->known_rules) == tables->rules.bytes / sizeof(struct rule);
}

// When the array is full, a new rule becomes rule 0, which copies the stack.
static __u16 install_rule(struct tables *tables, const struct rule *rule)
{
	struct rule *rules = tables->rules.items;
	uint32_t id = 0;

	if (pool_find(&tables->known_rules, rule, sizeof(*rule), &id))
		return (__u16)id;
	if (rules_are_full(tables))
		return 0;
	id = pool_add(&tables->known_rules, rule, sizeof(*rule));
	rules[id] = *rule;
	return (__u16)id;
}

void tables_install_page(struct tables *tables, __u64 page, const struct row *rows,
			 size_t row_count, const struct rule *rules, size_t rule_count)
{
	AUTO_FREE __u16 *ids = mem_alloc(rule_count, sizeof(*ids));
	AUTO_VEC VEC(struct row) merged = { 0 };
	struct page_rows run;

	for (size_t i = 0; i < rule_count; i++)
		ids[i] = install_rule(tables, &rules[i]);
	for (size_t i = 0; i < row_count; i++) {
		__u16 id = ids[rows[i].rule_id];

		if (!i || VEC_LAST(&merged)->rule_id != id)
			VEC_PUSH(&merged, { rows[i].offset, id });
	}
	run.row_count = (__u32)merged.count;
	if (!run.row_count ||
	    !run_space_reserve(&tables->block_space, page,
			       (run.row_count + ROWS_PER_BLOCK - 1) / ROWS_PER_BLOCK,
			       &run.first_block))
		return;
	memcpy((struct row_block *)tables->blocks.items + run.first_block, merged.items,
	       merged.count * sizeof(struct row));
	if (bpf_map_update_elem(tables->pages_fd, &page, &run, BPF_ANY))
		run_space_unlink(&tables->block_space, page);
}

bool tables_have_page(const struct tables *tables, __u64 page)
{
	return run_space_has(&tables->block_space, page);
}

static bool clear_rule_cache(const struct tables *tables)
{
	__u32 count = bpf_map__max_entries(tables->rule_cache);
	AUTO_FREE __u32 *keys = mem_alloc(count, sizeof(*keys));
	AUTO_FREE void *zeros = mem_alloc(count, bpf_map__value_size(tables->rule_cache));

	for (__u32 i = 0; i < count; i++)
		keys[i] = i;
	return !bpf_map_update_batch(bpf_map__fd(tables->rule_cache), keys, zeros, &count, NULL);
}

void tables_remove_pages(struct tables *tables, bool (*is_stale)(void *context, __u64 page),
			 void *context)
{
	AUTO_VEC VEC(__u64) stale = { 0 };
	bool starts_over = rules_are_full(tables);

	HASHMAP_FOREACH(entry, &tables->block_space.linked) {
		if (starts_over || is_stale(context, entry->key))
			VEC_PUSH(&stale, entry->key);
	}
	VEC_FOREACH(page, &stale)
		run_space_unlink(&tables->block_space, *page);
	// The cache may also answer for pages that were evicted. A program in flight may add to it.
	if (!starts_over && !stale.count &&
	    tables->block_space.evictions == tables->evictions_at_clearing)
		return;
	tables->evictions_at_clearing = tables->block_space.evictions;
	wait_out(tables);
	// While the cache may hold the old ids, they must keep their rules.
	if (clear_rule_cache(tables) && starts_over) {
		wait_out(tables);
		start_rules(tables);
	}
}
