// What the fuzzers of runtimes' memory share.
#pragma once

#include "runtime/vm/codes.h"
#include "runtime/vm/kind.h"
#include "tests/fuzz/fuzz.h"

// Takes the runtime's own facts off the input. The target lasts until the next call.
static inline struct vm_target *fuzzed_target(int fd, struct cursor *input, size_t facts_bytes)
{
	static struct vm_target target;

	target.exec_id++;
	target.memory.fd = fd;
	vm_memory_refresh(&target.memory);
	cursor_read(input, target.facts.own, facts_bytes);
	return &target;
}

static inline void
require_sound_tables(struct vm_target *target,
		     bool (*describe)(struct vm_target *, struct vm_site, struct vm_table *),
		     enum runtime_index runtime, const __u64 *frames, __u32 count)
{
	AUTO(vm_codes_free) struct vm_codes codes = { 0 };
	struct vm_site site = { 0 };

	for (__u32 i = 0; i < count && i < 8; i++) {
		AUTO(vm_table_free) struct vm_table table = { 0 };
		AUTO_BUFFER struct buffer sent = { 0 };

		site = vm_next_site(site, frames[i], runtime);
		if (!vm_code_key(site) || !describe(target, site, &table))
			continue;
		vm_table_put(&table, &sent);
		struct cursor reply = cursor_over(sent.items, sent.count);

		REQUIRE(vm_codes_add(&codes, 1, site, &reply) && !reply.left);
	}
}
