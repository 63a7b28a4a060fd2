#include "sampler/tables.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/scope.h"
#include "sampler/run_space.h"

struct tables {
	struct kernel_tables kernel;
	struct run_space slot_space;
	struct run_space block_space;
	uint64_t evictions_at_clearing; // of the rule cache
	struct pool known_rules;	// an item's id is its place in the array of rules
};

static void unlink_process(void *context, uint64_t pid)
{
	const struct kernel_tables *kernel = context;

	kernel->link(kernel->context, "processes", &(__u32){ (__u32)pid }, NULL);
}

static void unlink_page(void *context, uint64_t page)
{
	const struct kernel_tables *kernel = context;

	kernel->link(kernel->context, "pages", &page, NULL);
}

static void wait_for_programs(void *context)
{
	const struct kernel_tables *kernel = context;

	kernel->wait_for_programs(kernel->context);
}

static void start_rules(struct tables *tables)
{
	pool_free(&tables->known_rules);
	pool_add(&tables->known_rules, &(struct rule){ 0 }, sizeof(struct rule));
}

struct tables *tables_create(const struct kernel_tables *kernel)
{
	struct tables *tables = NEW(struct tables);

	tables->kernel = *kernel;
	tables->slot_space =
		(struct run_space){ kernel->slots.count, kernel->max_processes, unlink_process,
				    wait_for_programs, .context = &tables->kernel };
	tables->block_space =
		(struct run_space){ kernel->blocks.count, kernel->max_pages, unlink_page,
				    wait_for_programs, .context = &tables->kernel };
	start_rules(tables);
	return tables;
}

void tables_destroy(struct tables *tables)
{
	if (!tables)
		return;
	log_debug("installed %u rules; evicted %llu pages of rows and %llu process tables",
		  pool_count(&tables->known_rules),
		  (unsigned long long)tables->block_space.evictions,
		  (unsigned long long)tables->slot_space.evictions);
	run_space_free(&tables->slot_space);
	run_space_free(&tables->block_space);
	pool_free(&tables->known_rules);
	free(tables);
}

void tables_install_process(struct tables *tables, __u32 pid, const struct table_header *header,
			    const struct table_mapping *mappings)
{
	union table_slot *slots = tables->kernel.slots.items;
	uint32_t first;

	if (!run_space_reserve(&tables->slot_space, pid, 1U + header->mapping_count, &first))
		return;
	slots[first].header = *header;
	for (size_t i = 0; i < header->mapping_count; i++)
		slots[first + 1 + i].mapping = mappings[i];
	if (!tables->kernel.link(tables->kernel.context, "processes", &pid, &first))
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
	return pool_count(&tables->known_rules) == tables->kernel.rules.count;
}

// When the array is full, a new rule becomes rule 0, which copies the stack.
static __u16 install_rule(struct tables *tables, const struct rule *rule)
{
	struct rule *rules = tables->kernel.rules.items;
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
	memcpy((struct row_block *)tables->kernel.blocks.items + run.first_block, merged.items,
	       merged.count * sizeof(struct row));
	if (!tables->kernel.link(tables->kernel.context, "pages", &page, &run))
		run_space_unlink(&tables->block_space, page);
}

bool tables_have_page(const struct tables *tables, __u64 page)
{
	return run_space_has(&tables->block_space, page);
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
	wait_for_programs(&tables->kernel);
	for (__u32 i = 0; i < tables->kernel.rule_cache.count; i++)
		__atomic_store_n((__u64 *)tables->kernel.rule_cache.items + i, 0, __ATOMIC_RELAXED);
	// A program that has just read an old id from the cache still needs that id's rule.
	if (starts_over) {
		wait_for_programs(&tables->kernel);
		start_rules(tables);
	}
}
