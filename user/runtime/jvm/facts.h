// What a worker needs to know of one JVM. It is the runtime's own part of a struct vm_facts.
#pragma once

#include "runtime/jvm/records.h"
#include "runtime/vm/kind.h"

struct jvm_facts {
	struct jvm_layout layout;

	// Of an nmethod, from the start of its block. Where its tables lie differs by release.
	struct jvm_field method;
	struct jvm_field oop_maps;
	struct jvm_field metadata;
	struct jvm_field scopes;
	struct jvm_field pcs;
	struct jvm_field dependencies;
	struct jvm_field data;
	struct jvm_field immutable_data; // from Java 23
	struct jvm_field immutable_bytes;
	struct jvm_field mutable_data; // from Java 25
	struct jvm_field relocation_bytes;

	struct jvm_field oop_map_count;
	struct jvm_field pc_offset; // these two are of a PcDesc
	struct jvm_field pc_scope;
	struct jvm_field method_flags;	 // of a ConstMethod
	struct jvm_field source_of_pool; // one of these two exists
	struct jvm_field source_of_class;
	__u32 pc_bytes;
	__u32 has_lines_flag;
	__u32 release; // 8, 11, 17 and so on

	__u64 stub_list;	       // the address of the head of the list of stubs, or 0
	__u8 has_debug_non_safepoints; // the flag of that name is set
};

_Static_assert(sizeof(struct jvm_facts) <= sizeof(((struct vm_facts *)0)->own), "they do not fit");

static inline struct jvm_facts jvm_facts_of(const struct vm_facts *facts)
{
	struct jvm_facts own;

	memcpy(&own, facts->own, sizeof(own));
	return own;
}
