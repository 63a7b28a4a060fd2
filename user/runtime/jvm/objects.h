// Finding HotSpot's objects in its memory: the blob at an address, and who a method is. The kernel
// and the worker both compile this. The includer defines jvm_read().
#pragma once

#include "include/compiler.h"
#include "runtime/jvm/records.h"

#define JVM_FREE_SEGMENT 0xff
// Each hop passes up to 254 segments.
#define JVM_MAX_HOPS 64
#define JVM_HASHED_SYMBOL_WORDS 16

struct jvm_reader {
	struct jvm_layout layout;
	void *memory;			// in a worker, a struct vm_memory
	__u64 object[JVM_OBJECT_WORDS]; // the start of the one that was read last

	__u64 blob; // that jvm_find_blob() found
	__u64 hint; // see jvm_make_hint(); 0 for none

	// What jvm_identify_method() found.
	__u64 method_id;
	__u64 bytecodes;
	__u64 bytecode_count;
	__u64 constants;
	__u64 holder;
	__u64 symbols[2]; // the names of the class and of the method
};

// Returns 0 if all of it could be read.
STEP_INLINE long jvm_read(struct jvm_reader *reader, void *to, __u32 size, __u64 address);

STEP_INLINE __s64 jvm_extract(__u64 word, struct jvm_field field)
{
	return (__s64)(word << field.left % 64) >> field.right % 64;
}

// Of the object that was read last.
STEP_INLINE __s64 jvm_get(const struct jvm_reader *reader, struct jvm_field field)
{
	__u64 index = field.word;

	OPAQUE(index);
	return jvm_extract(reader->object[index % JVM_OBJECT_WORDS], field);
}

// Of the blob that has been read. A JVM keeps the number of words in 32 bits or fewer.
STEP_INLINE __s64 jvm_frame_bytes(const struct jvm_reader *reader)
{
	return (__s32)jvm_get(reader, reader->layout.frame_words) * (__s64)sizeof(__u64);
}

// A place in a blob is an address in some releases, and in others a distance from the blob.
STEP_INLINE __u64 jvm_get_place(const struct jvm_reader *reader, struct jvm_field field)
{
	return jvm_get(reader, field) + (field.right ? reader->blob : 0);
}

// 0 if it cannot be read.
STEP_INLINE __s64 jvm_fetch(struct jvm_reader *reader, __u64 object_addr, struct jvm_field field)
{
	__u64 word = 0;

	return jvm_read(reader, &word, sizeof(word), object_addr + sizeof(word) * field.word)
		       ? 0
		       : jvm_extract(word, field);
}

STEP_INLINE long jvm_read_object(struct jvm_reader *reader, __u64 address, __u64 size)
{
	OPAQUE(size);
	return jvm_read(reader, reader->object, (size - 1) % sizeof(reader->object) + 1, address);
}

STEP_INLINE bool jvm_is_in(const struct jvm_layout *layout, struct jvm_range range, __u64 address)
{
	return address - layout->code_start - range.start < range.end - range.start;
}

STEP_INLINE bool jvm_blob_is_nmethod(const struct jvm_reader *reader)
{
	return jvm_get(reader, reader->layout.header_size) == reader->layout.nmethod_bytes;
}

// The place of the nmethod that was found last, and a check on its compile id. It spares the search
// when the same address comes again.
STEP_INLINE __u64 jvm_make_hint(const struct jvm_reader *reader)
{
	const struct jvm_layout *layout = &reader->layout;

	return mix_pair(reader->blob, jvm_get(reader, layout->compile_id)) << 32 |
	       (__u32)(reader->blob - layout->block_header_bytes - layout->code_start);
}

// Whether the block at that place of the code cache is in use, and holds the address.
STEP_INLINE bool jvm_read_block(struct jvm_reader *reader, __u64 place, __u64 address)
{
	const struct jvm_layout *layout = &reader->layout;

	reader->blob = layout->code_start + place + layout->block_header_bytes;
	return !jvm_read_object(reader, layout->code_start + place,
				layout->block_header_bytes + layout->nmethod_bytes) &&
	       jvm_get(reader, layout->is_used) &&
	       address - reader->blob < (__u64)jvm_get(reader, layout->blob_size);
}

// Whether a blob holds the address. Its block is then the object that was read last.
STEP_FUNCTION int jvm_find_blob(struct jvm_reader *reader, __u64 address)
{
	if (!reader || !jvm_is_code(&reader->layout, address))
		return false;
	if (reader->hint && jvm_read_block(reader, (__u32)reader->hint, address) &&
	    jvm_blob_is_nmethod(reader) && jvm_make_hint(reader) == reader->hint)
		return true;
	const struct jvm_layout *layout = &reader->layout;
	__u64 offset = address - layout->code_start;
	struct jvm_heap heap = layout->heaps[0];

	for (int i = 1; i < JVM_MAX_HEAPS && offset >= layout->heaps[i].start; i++)
		heap = layout->heaps[i];
	__u64 segment = (offset - heap.start) >> layout->segment_shift % 64;
	__u8 hop = 1;

	for (int i = 0; hop; i++, segment -= hop) {
		if (i == JVM_MAX_HOPS || jvm_read(reader, &hop, 1, heap.segment_map + segment) ||
		    hop == JVM_FREE_SEGMENT)
			return false;
	}
	return jvm_read_block(reader, heap.start + (segment << layout->segment_shift % 64),
			      address);
}

// Adds the start of a name to the method's id. Each symbol also has 16 bits that are drawn at
// random, which tell apart those that differ only further on.
STEP_FUNCTION int jvm_hash_symbol(struct jvm_reader *reader, __u64 symbol_addr)
{
	if (!reader)
		return false;
	const struct jvm_layout *layout = &reader->layout;
	__u64 bytes = STACK_PAGE_BYTES - symbol_addr % STACK_PAGE_BYTES;

	// The next page may be absent.
	if (bytes > JVM_HASHED_SYMBOL_WORDS * sizeof(__u64))
		bytes = JVM_HASHED_SYMBOL_WORDS * sizeof(__u64);
	if (jvm_read_object(reader, symbol_addr, bytes))
		return false;
	__u64 used = layout->symbol_header_bytes + (__u16)jvm_get(reader, layout->symbol_length);
	__u64 id = reader->method_id;

	bytes = used < bytes ? used : bytes;
	reader->object[0] &= layout->symbol_mask;
#pragma GCC unroll 16
	for (__u64 i = 0; i < JVM_HASHED_SYMBOL_WORDS; i++) {
		if (8 * i + 8 > bytes)
			break;
		id = mix(id, reader->object[i]);
	}
	__u64 last = bytes / 8;

	OPAQUE(last);
	reader->method_id =
		mix(id, reader->object[last % JVM_OBJECT_WORDS] & ((1ULL << 8 * (bytes % 8)) - 1));
	return true;
}

// When a class is unloaded another may take its memory, so a method's id covers its names.
STEP_FUNCTION int jvm_identify_method(struct jvm_reader *reader, __u64 method_addr)
{
	if (!reader)
		return false;
	const struct jvm_layout *layout = &reader->layout;
	__u64 const_method = jvm_fetch(reader, method_addr, layout->const_method);

	if (jvm_read_object(reader, const_method, layout->const_method_bytes))
		return false;
	__u64 name_slot = (__u16)jvm_get(reader, layout->name_index) * sizeof(__u64);

	reader->bytecodes = const_method + layout->const_method_bytes;
	reader->bytecode_count = (__u16)jvm_get(reader, layout->bytecode_size);
	reader->constants = jvm_get(reader, layout->constants);
	reader->holder = jvm_fetch(reader, reader->constants, layout->holder);
	reader->symbols[0] = jvm_fetch(reader, reader->holder, layout->class_name);
	reader->method_id = mix_pair(method_addr, reader->bytecode_count);
	return !jvm_read(reader, &reader->symbols[1], sizeof(__u64),
			 reader->constants + layout->constant_pool_bytes + name_slot) &&
	       jvm_hash_symbol(reader, reader->symbols[0]) &&
	       jvm_hash_symbol(reader, reader->symbols[1]);
}

// Of the method that was identified last.
STEP_INLINE __u64 jvm_bytecode_frame(const struct jvm_reader *reader, __u64 index)
{
	return jvm_frame(VM_BYTECODE, reader->method_id << VM_BYTECODE_BITS | index);
}
