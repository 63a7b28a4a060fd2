// Finding V8's objects in its memory: who a function is, and the code at an address. The kernel and
// the worker both compile this. The includer defines node_read().
//
// The collector leaves the fields of an object that it has moved, and puts the new address where
// the map was. So a stack that is taken during a collection still leads to its functions.
#pragma once

#include "include/compiler.h"
#include "runtime/node/records.h"

#define NODE_CODE_ALIGNMENT 32
#define NODE_CHUNK_BYTES 1024
#define NODE_CHUNK_PLACES (NODE_CHUNK_BYTES / NODE_CODE_ALIGNMENT)
// A function's instructions are sought this far back.
#define NODE_MAX_CHUNKS 256
#define NODE_KIND_MASK 15
#define NODE_FIRST_FIELD 8
#define NODE_CODE_STREAM 32 // a field of a Code

enum node_owner {
	NODE_OF_NOTHING, // it is no function, or cannot be read
	NODE_OF_BUILTIN,
	NODE_OF_SCRIPT
};

struct node_reader {
	struct node_layout layout;
	void *memory;			 // in a worker, a struct vm_memory
	__u64 object[NODE_OBJECT_WORDS]; // the start of the one that was read last

	// What node_read_shared() found.
	__u64 shared;
	__u64 shared_data;
	__u64 function_id;
	// The script that it saw last. These hold for one walk.
	__u64 script;
	__u64 script_id;
	__u64 script_map;
	__u64 no_script;

	// What node_find_code() found.
	__u64 start;
	__u64 code;
	__u64 code_id;
	__u64 kind;
	__u64 chunk[NODE_CHUNK_BYTES / sizeof(__u64)];
};

// Returns 0 if all of it could be read.
STEP_INLINE long node_read(struct node_reader *reader, void *to, __u32 size, __u64 address);

// 0 if it cannot be read.
STEP_INLINE __u64 node_fetch(struct node_reader *reader, __u64 object, __u64 offset)
{
	__u64 word = 0;

	return node_read(reader, &word, sizeof(word), object - NODE_POINTER_TAG + offset) ? 0
											  : word;
}

STEP_INLINE __u16 node_type_in(struct node_reader *reader, __u64 map)
{
	return (__u16)node_fetch(reader, map, reader->layout.map_type);
}

// Reads it as far as that field.
STEP_INLINE long node_read_object(struct node_reader *reader, __u64 object, __u64 last_offset)
{
	OPAQUE(last_offset);
	return !node_is_pointer(object) ||
	       node_read(reader, reader->object, (last_offset | 7) % sizeof(reader->object) + 1,
			 object - NODE_POINTER_TAG);
}

// Of the object that was read last. A field of 32 bits is in the lower half.
STEP_INLINE __u64 node_get(const struct node_reader *reader, __u64 offset)
{
	__u64 index = offset / sizeof(__u64);

	OPAQUE(index);
	return reader->object[index % NODE_OBJECT_WORDS] >> offset % sizeof(__u64) * 8;
}

STEP_INLINE void node_forget_scripts(struct node_reader *reader)
{
	reader->script = reader->script_map = reader->no_script = 0;
}

// Returns an enum node_owner.
STEP_FUNCTION int node_read_shared(struct node_reader *reader, __u64 shared)
{
	if (!reader || node_read_object(reader, shared, reader->layout.shared_literal_id))
		return NODE_OF_NOTHING;
	const struct node_layout *layout = &reader->layout;
	__u64 script = node_get(reader, layout->shared_script);
	__u32 literal_id = (__u32)node_get(reader, layout->shared_literal_id);

	reader->shared = shared;
	reader->shared_data = node_get(reader, NODE_FIRST_FIELD);
	if (!node_is_pointer(script))
		return NODE_OF_NOTHING;
	if (script == reader->no_script)
		return NODE_OF_BUILTIN;
	if (script != reader->script) {
		if (node_read_object(reader, script, layout->script_id))
			return NODE_OF_NOTHING;
		__u64 map = reader->object[0];

		if (map != reader->script_map && node_is_pointer(map) &&
		    node_type_in(reader, map) == layout->oddball_type) {
			reader->no_script = script;
			return NODE_OF_BUILTIN;
		}
		reader->script = script;
		reader->script_map = map;
		reader->script_id = node_get(reader, layout->script_id);
	}
	reader->function_id = mix(mix_pair(shared, reader->script_id), literal_id);
	return NODE_OF_SCRIPT;
}

STEP_INLINE int node_read_function(struct node_reader *reader, __u64 function)
{
	return node_is_pointer(function)
		       ? node_read_shared(reader, node_fetch(reader, function,
							     reader->layout.function_shared))
		       : NODE_OF_NOTHING;
}

// Whether the function that was read last runs that bytecode. Baseline code may stand between the
// two, and so may the data of a function that has its own copy of the interpreter's entry.
STEP_FUNCTION int node_has_bytecode(struct node_reader *reader, __u64 bytecode)
{
	if (!reader || !node_is_pointer(bytecode))
		return false;
	if (reader->shared_data == bytecode)
		return true;
	__u64 inner = node_fetch(reader, reader->shared_data, reader->layout.code_data);

	return inner == bytecode ||
	       node_fetch(reader, reader->shared_data, NODE_FIRST_FIELD) == bytecode ||
	       node_fetch(reader, inner, NODE_FIRST_FIELD) == bytecode;
}

// Reads the header before those instructions. Code that takes their place has another id.
STEP_FUNCTION int node_read_stream(struct node_reader *reader, __u64 start)
{
	if (!reader)
		return false;
	__u64 stream = start - reader->layout.stream_header + NODE_POINTER_TAG;

	if (node_read_object(reader, stream, 3 * sizeof(__u64)))
		return false;
	reader->start = start;
	reader->code = reader->layout.stream_is_code ? stream : reader->object[1];
	reader->code_id =
		mix(mix(mix(start, reader->object[1]), reader->object[2]), reader->object[3]);
	return true;
}

enum node_search {
	NODE_SEARCH_ON,
	NODE_FOUND,
	NODE_NOT_FOUND
};

// Returns an enum node_search, which goes on if no instructions start there.
STEP_FUNCTION int node_try_start(struct node_reader *reader, __u64 start, __u64 address)
{
	if (!reader || start > address || !node_read_stream(reader, start) ||
	    node_type_in(reader, reader->object[0]) != reader->layout.stream_type)
		return NODE_SEARCH_ON;
	const struct node_layout *layout = &reader->layout;

	reader->kind = node_fetch(reader, reader->code, layout->code_flags) & NODE_KIND_MASK;
	return address - start < (__u32)node_fetch(reader, reader->code, layout->code_size)
		       ? NODE_FOUND
		       : NODE_NOT_FOUND;
}

// Looks for the last header in that chunk. One starts with two pointers, as instructions never do.
STEP_FUNCTION int node_search_chunk(struct node_reader *reader, __u64 chunk_addr, __u64 address)
{
	if (!reader || node_read(reader, reader->chunk, sizeof(reader->chunk), chunk_addr))
		return NODE_NOT_FOUND;
	__u64 header = reader->layout.stream_header;
	__u64 skew = header / sizeof(__u64) & 2; // of a header from the alignment, in words

#pragma GCC unroll 32
	for (int i = NODE_CHUNK_PLACES - 1; i >= 0; i--) {
		__u64 word = (__u64)i * NODE_CODE_ALIGNMENT / sizeof(__u64) + skew;

		if (!node_is_pointer(reader->chunk[word]) ||
		    !node_is_pointer(reader->chunk[word + 1]))
			continue;
		int result =
			node_try_start(reader, chunk_addr + word * sizeof(__u64) + header, address);

		if (result != NODE_SEARCH_ON)
			return result;
	}
	return NODE_SEARCH_ON;
}

// Whether instructions that V8's heap holds are at that address. No table leads to them, so this
// searches backwards.
STEP_FUNCTION int node_search_code(struct node_reader *reader, __u64 address)
{
	__u64 chunk_addr = address - address % NODE_CHUNK_BYTES;
	int result = NODE_SEARCH_ON;

	for (int i = 0; i < NODE_MAX_CHUNKS && result == NODE_SEARCH_ON; i++) {
		result = node_search_chunk(reader, chunk_addr, address);
		chunk_addr -= NODE_CHUNK_BYTES;
	}
	return result == NODE_FOUND;
}

STEP_INLINE bool node_is_optimized(const struct node_reader *reader)
{
	return reader->kind - reader->layout.baseline_kind - 1 < 2;
}

// Reads the function that the optimized code which was found last belongs to.
STEP_FUNCTION int node_read_optimized(struct node_reader *reader)
{
	if (!reader)
		return NODE_OF_NOTHING;
	const struct node_layout *layout = &reader->layout;
	__u64 data = node_fetch(reader, reader->code, layout->code_data);
	__u64 shared = node_fetch(reader, data, layout->data_shared);

	return node_read_shared(reader, layout->shared_is_wrapped
						? node_fetch(reader, shared, NODE_FIRST_FIELD)
						: shared);
}

// Of the function, and for compiled tiers the code, that were read last.
STEP_INLINE struct vm_site node_site(const struct node_reader *reader, enum node_tier tier,
				     __u64 offset)
{
	bool is_compiled = tier == NODE_BASELINE || tier == NODE_OPTIMIZED;
	__u64 id = mix(reader->function_id, is_compiled ? reader->code_id : 0);
	__u64 address = tier == NODE_OPTIMIZED ? reader->start : reader->shared;

	return (struct vm_site){
		node_frame(VM_CODE, id << VM_PLACE_BITS | vm_low_bits(offset, VM_PLACE_BITS)),
		node_frame(VM_ADDRESS,
			   (__u64)tier << VM_ADDRESS_BITS | vm_low_bits(address, VM_ADDRESS_BITS)),
	};
}
