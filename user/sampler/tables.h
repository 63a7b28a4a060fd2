// Installs what the kernel's walker reads (see include/rules.h). The oldest entries make way for
// new ones, and come back at their next miss.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "include/rules.h"

struct mapped_array {
	void *items;
	__u32 count;
};

// The kernel's side of the tables.
struct kernel_tables {
	struct mapped_array slots;
	struct mapped_array blocks;
	struct mapped_array rules;
	struct mapped_array rule_cache;
	__u32 max_processes;
	__u32 max_pages;
	// Sets an entry of the hash map "processes" or "pages", or removes it if `value` is null.
	bool (*link)(void *context, const char *map, const void *key, const void *value);
	// Returns once the programs that were running have ended.
	void (*wait_for_programs)(void *context);
	void *context;
};

struct tables;

struct tables *tables_create(const struct kernel_tables *kernel);
void tables_destroy(struct tables *tables);

void tables_install_process(struct tables *tables, __u32 pid, const struct table_header *header,
			    const struct table_mapping *mappings);
void tables_remove_process(struct tables *tables, __u32 pid);
bool tables_have_process(const struct tables *tables, __u32 pid);
// At most this many fit one process's table.
size_t tables_max_mappings(const struct tables *tables);

// Here a row's `rule_id` is an index into `rules`.
void tables_install_page(struct tables *tables, __u64 page, const struct row *rows,
			 size_t row_count, const struct rule *rules, size_t rule_count);
bool tables_have_page(const struct tables *tables, __u64 page);
// Has the kernel miss on the pages for which `is_stale` is true. If there is no room for another
// rule, all pages go, and their rules with them.
void tables_remove_pages(struct tables *tables, bool (*is_stale)(void *context, __u64 page),
			 void *context);
