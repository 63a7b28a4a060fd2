// All that sonde knows of one JVM. A worker finds it once, and gets it back with each request.
#pragma once

#include "runtime/jvm/records.h"

struct jvm_vm {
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

	// The address of 32 bits that change whenever classes are unloaded, or 0.
	__u64 unload_counter;
	__u64 stub_list;	       // the address of the head of the list of stubs, or 0
	__u8 has_debug_non_safepoints; // the flag of that name is set
	char version[63];
};
