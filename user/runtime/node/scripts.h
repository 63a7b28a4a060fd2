// The lines and the classes of scripts. V8 knows only positions, so a worker reads a script's whole
// source once, and keeps what it has found for later requests.
#pragma once

#include "base/list.h"
#include "runtime/node/classes.h"
#include "runtime/node/heap.h"

struct node_script {
	struct list_link link;
	uint64_t key;
	int32_t first_line;
	VEC(uint32_t) line_starts; // none if its source is too long, or is not there
	struct node_members members;
};

struct node_position {
	uint32_t line; // both count from 1, and are 0 if they are not known
	uint32_t column;
};

// Drops the least recently used beyond a few MiB.
void node_scripts_trim(void);
// NULL if the collector got in the way, or there is no room. It lasts until the next trimming.
const struct node_script *node_script_find(struct node_heap *heap, __u64 script);
struct node_position node_script_position(const struct node_script *script, uint32_t offset);
