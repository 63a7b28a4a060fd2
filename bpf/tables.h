// From an address to its frame, and from a frame to its rule (see include/rules.h).
#pragma once

#include "bpf/state.h"

// The value is the slot of the table's header.
DEFINE_MAP(processes, BPF_MAP_TYPE_HASH, __u32, __u32, SIZED_AT_LOAD, 0);
DEFINE_MAP(table_slots, BPF_MAP_TYPE_ARRAY, __u32, union table_slot, SIZED_AT_LOAD, BPF_F_MMAPABLE);
DEFINE_MAP(pages, BPF_MAP_TYPE_HASH, __u64, struct page_rows, SIZED_AT_LOAD, 0);
DEFINE_MAP(row_blocks, BPF_MAP_TYPE_ARRAY, __u32, struct row_block, SIZED_AT_LOAD, BPF_F_MMAPABLE);
DEFINE_MAP(rules, BPF_MAP_TYPE_ARRAY, __u32, struct rule, MAX_RULES, BPF_F_MMAPABLE);

// A direct-mapped cache of search_rows(). The top bits of a frame's hash pick the entry, which has
// the rest of the hash above a 16-bit rule id. That is one word, so CPUs share it without locks.
// User space clears the cache before it reuses an id.
#define RULE_CACHE_BITS 14
DEFINE_MAP(rule_cache, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1 << RULE_CACHE_BITS, BPF_F_MMAPABLE);

#define NOT_FOUND (-1)

// False if the process has no table that is up to date.
static __always_inline bool open_table(struct workspace *space)
{
	struct count_key *key = &space->record.key;
	__u32 *found = bpf_map_lookup_elem(&processes, &key->owner.pid);

	if (!found)
		return false;
	__u32 slot = *(volatile __u32 *)found;
	struct table_header *header = array_at(&table_slots, slot);

	if (!header || header->exec_id != key->owner.exec_id ||
	    header->exec_vm != space->record.exec_vm)
		return false;
	key->generation = header->generation;
	space->walk.first_mapping = slot + 1;
	space->walk.mapping_count = header->mapping_count;
	space->walk.table_is_partial = header->is_partial;
	space->walk.yields_ruleless = header->is_stepped;
	space->walk.mapping.end = 0;
	return true;
}

// The slot of the last mapping that starts at or below the address, or else of the first.
__noinline int search_mappings(__u32 first, __u32 count, __u64 process_addr)
{
	for (int step = 0; step < 12 && count > 1; step++) {
		__u32 half = count / 2;
		struct table_mapping *mapping = array_at(&table_slots, first + half);

		if (!mapping)
			break;
		// Without a branch, which would double the verifier's work at each step.
		first += half & ((__s64)(mapping->start - 1 - process_addr) >> 63);
		count -= half;
	}
	return (int)first;
}

static __always_inline bool mapping_contains(const struct table_mapping *mapping,
					     __u64 process_addr)
{
	return process_addr >= mapping->start && process_addr < mapping->end;
}

// 0 if no mapping of the table holds the address.
static __always_inline __u64 find_frame(struct walk *walk, __u64 process_addr)
{
	if (!mapping_contains(&walk->mapping, process_addr)) {
		if (!walk->mapping_count)
			return 0;
		int slot = search_mappings(walk->first_mapping, walk->mapping_count, process_addr);
		struct table_mapping *mapping = array_at(&table_slots, slot);

		if (!mapping || !mapping_contains(mapping, process_addr))
			return 0;
		walk->mapping = *mapping;
	}
	return walk->mapping.first_frame + (process_addr - walk->mapping.start);
}

static __always_inline struct row *row_at(__u32 index)
{
	struct row_block *block = array_at(&row_blocks, index / ROWS_PER_BLOCK);
	__u64 within = index;

	OPAQUE(within);
	return block ? &block->rows[within % ROWS_PER_BLOCK] : NULL;
}

// The id of the frame's rule, or NOT_FOUND if its page is not installed.
__noinline int search_rows(__u64 frame)
{
	__u64 page = frame_page(frame);
	__u64 offset = frame % RULE_PAGE_BYTES;
	__u64 *found = bpf_map_lookup_elem(&pages, &page);

	if (!found)
		return NOT_FOUND;
	union {
		__u64 word;
		struct page_rows rows;
	} run = { .word = *(volatile __u64 *)found };
	__u32 first = run.rows.first_block * ROWS_PER_BLOCK;
	__u32 count = run.rows.row_count;

	for (int step = 0; step < RULE_PAGE_SHIFT && count > 1; step++) {
		__u32 half = count / 2;
		struct row *row = row_at(first + half);

		if (!row)
			return NOT_FOUND;
		__s64 below = (__s64)row->offset - 1 - (__s64)offset;

		OPAQUE(below);
		first += half & (below >> 63);
		count -= half;
	}
	struct row *row = row_at(first);

	return row ? row->rule_id : NOT_FOUND;
}

static __always_inline struct rule *find_rule(__u64 frame)
{
	// Multiplying by an odd number loses no bit; the shift drops only the frame's kind.
	__u64 hash = (frame << (64 - FRAME_KIND_SHIFT)) * 0x9e3779b97f4a7c15ULL;
	__u64 *cached = array_at(&rule_cache, hash >> (64 - RULE_CACHE_BITS));
	__u64 tag = hash << RULE_CACHE_BITS | 1 << 16;

	if (!cached)
		return NULL;
	__u64 entry = *(volatile __u64 *)cached;

	if ((entry ^ tag) >> 16) {
		int id = search_rows(frame);

		if (id == NOT_FOUND)
			return NULL;
		entry = tag | (__u16)id;
		*(volatile __u64 *)cached = entry;
	}
	return array_at(&rules, (__u16)entry);
}
