// Installs what the kernel's walker reads (see include/rules.h). The oldest entries make way for
// new ones, and come back at their next miss.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "include/rules.h"

struct sonde_bpf;
struct timers;
struct tables;

// `bpf` is loaded. It and `timers` must outlive the tables.
int tables_create(struct sonde_bpf *bpf, struct timers *timers, struct tables **out,
		  struct error *err);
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
