#include "runtime/jvm/describe.h"

#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "runtime/jvm/method.h"

#define MAX_TABLE_BYTES (2 * MIB)
#define MAX_METHODS 4096
#define MAX_STUBS 2048
#define NO_SCOPE UINT32_MAX

struct builder {
	struct jvm_target *target;
	struct vm_table *table;
	VEC(struct jvm_method) methods; // for each function of Java's

	// Of an nmethod.
	struct buffer scope_data;
	uint64_t metadata_addr;
	struct hashmap function_by_method; // plus one
	struct hashmap scope_by_offset;	   // plus one
};

static void builder_free(struct builder *builder)
{
	VEC_FOREACH(method, &builder->methods)
		jvm_method_free(method);
	VEC_FREE(&builder->methods);
	VEC_FREE(&builder->scope_data);
	hashmap_free(&builder->function_by_method);
	hashmap_free(&builder->scope_by_offset);
}

// Returns the index of its function, or -1.
static int find_method(struct builder *builder, uint64_t method_addr)
{
	uintptr_t known = (uintptr_t)hashmap_get(&builder->function_by_method, method_addr);
	struct jvm_method method = { 0 };

	if (known)
		return (int)known - 1;
	if (builder->methods.count == MAX_METHODS ||
	    !jvm_method_read(&method, builder->target, method_addr)) {
		jvm_method_free(&method);
		return -1;
	}
	VEC_PUSH(&builder->methods, method);
	hashmap_put(&builder->function_by_method, method_addr, (void *)builder->methods.count);
	return vm_table_add_function(builder->table, method.name, method.file, method.first_line);
}

// The first scope has a line only if the method has no other.
static bool add_outermost(struct builder *builder, uint64_t method_addr)
{
	if (find_method(builder, method_addr) < 0 || !builder->methods.items)
		return false;
	const struct jvm_method *method = builder->methods.items;

	vm_table_add_scope(builder->table,
			   (struct vm_scope){ .line = method->first_line == method->last_line
							      ? method->first_line
							      : 0 });
	return true;
}

static bool describe_interpreted(struct builder *builder, __u64 frame, __u64 method_addr)
{
	if (!add_outermost(builder, method_addr) ||
	    builder->methods.items[0].key != (frame | VM_NO_BYTECODE))
		return false;
	uint32_t scope = 0;

	VEC_FOREACH(entry, &builder->methods.items[0].lines) {
		VEC_PUSH(&builder->table->points, { entry->bytecode, scope });
		scope = vm_table_add_scope(builder->table,
					   (struct vm_scope){ .line = entry->line });
	}
	VEC_PUSH(&builder->table->points, { VM_NO_BYTECODE, scope });
	builder->table->header =
		(struct vm_table_header){ .end = UINT32_MAX, .points_are_ranges = true };
	return true;
}

// A scope starts with its caller's offset, its method's place in the metadata, and the index of
// the bytecode plus one. Returns NO_SCOPE if it makes no sense.
// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
static uint32_t decode_scope(struct builder *builder, uint32_t offset, int depth)
{
	uintptr_t known = (uintptr_t)hashmap_get(&builder->scope_by_offset, offset);
	struct cursor cursor = cursor_over(builder->scope_data.items, builder->scope_data.count);
	uint32_t release = builder->target->vm.release;

	if (known)
		return (uint32_t)known - 1;
	cursor_take(&cursor, offset);
	uint32_t caller_offset = jvm_read_number(&cursor, release);
	uint64_t slot = jvm_read_number(&cursor, release) - 1ULL;
	uint32_t bytecode = MAX(jvm_read_number(&cursor, release), 1) - 1;

	if (cursor.failed || depth == VM_MAX_INLINE_DEPTH)
		return NO_SCOPE;
	int function =
		find_method(builder, vm_memory_word(builder->target->memory,
						    builder->metadata_addr + slot * sizeof(slot)));
	uint32_t caller = caller_offset ? decode_scope(builder, caller_offset, depth + 1) : 0;

	// The outermost scope is of the method that was compiled.
	if (function < 0 || caller == NO_SCOPE || (!caller_offset && function) ||
	    pool_count(&builder->table->scopes) == VM_MAX_SCOPES)
		return NO_SCOPE;
	uint32_t scope = vm_table_add_scope(
		builder->table,
		(struct vm_scope){ jvm_method_line(&builder->methods.items[function], bytecode),
				   (uint16_t)(caller_offset ? caller + 1 : 0),
				   (uint16_t)function });

	hashmap_put(&builder->scope_by_offset, offset, (void *)((uintptr_t)scope + 1));
	return scope;
}

// Copies the PcDescs and the scopes of the nmethod that was found last.
static bool copy_debug_info(struct builder *builder, struct buffer *pcs)
{
	struct jvm_target *target = builder->target;
	const struct jvm_reader *reader = target->reader;
	const struct jvm_facts *vm = &target->vm;
	uint64_t base = vm->immutable_data.exists ? (uint64_t)jvm_get(reader, vm->immutable_data)
						  : reader->blob;
	uint64_t pcs_addr = base + jvm_get(reader, vm->pcs);
	uint64_t scopes_addr = jvm_get(reader, vm->scopes) + (vm->scopes.right ? base : 0);

	if (vm->mutable_data.exists)
		builder->metadata_addr = (uint64_t)jvm_get(reader, vm->mutable_data) +
					 jvm_get(reader, vm->relocation_bytes);
	else
		builder->metadata_addr =
			jvm_get_place(reader, vm->metadata) +
			(vm->immutable_data.exists ? jvm_get(reader, vm->data) : 0);
	// The two tables changed places when they left the blob.
	if (vm->immutable_data.exists)
		return vm_memory_copy(target->memory, pcs, pcs_addr, scopes_addr,
				      MAX_TABLE_BYTES) &&
		       vm_memory_copy(target->memory, &builder->scope_data, scopes_addr,
				      base + jvm_get(reader, vm->immutable_bytes), MAX_TABLE_BYTES);
	return vm_memory_copy(target->memory, &builder->scope_data, scopes_addr, pcs_addr,
			      MAX_TABLE_BYTES) &&
	       vm_memory_copy(target->memory, pcs, pcs_addr,
			      jvm_get_place(reader, vm->dependencies), MAX_TABLE_BYTES);
}

static uint32_t pc_field(const uint8_t *pc, struct jvm_field field)
{
	uint64_t word;

	memcpy(&word, pc + field.word * sizeof(word), sizeof(word));
	return (uint32_t)jvm_extract(word, field);
}

// False if the scopes make no sense. `code_offset` is where the PcDescs count from.
static bool add_points(struct builder *builder, const struct buffer *pcs, uint32_t code_offset)
{
	const struct jvm_facts *vm = &builder->target->vm;
	struct cursor cursor = cursor_over(pcs->items, pcs->count);

	if (vm->pc_bytes < sizeof(uint64_t) * (MAX(vm->pc_offset.word, vm->pc_scope.word) + 1U))
		return false;
	for (const uint8_t *pc; (pc = cursor_take(&cursor, vm->pc_bytes));) {
		// Those without a scope only mark the two ends.
		if (!pc_field(pc, vm->pc_scope))
			continue;
		VEC_PUSH(&builder->table->points,
			 { code_offset + pc_field(pc, vm->pc_offset),
			   decode_scope(builder, pc_field(pc, vm->pc_scope), 0) });
		if (VEC_LAST(&builder->table->points)->scope == NO_SCOPE)
			return false;
	}
	return true;
}

// Returns the address of its method, or 0 if that frame's nmethod is no longer there.
static uint64_t find_nmethod(struct jvm_target *target, __u64 frame)
{
	struct jvm_reader *reader = target->reader;

	if (!jvm_find_blob(reader, reader->layout.code_start + vm_frame_place(frame)) ||
	    !jvm_blob_is_nmethod(reader) ||
	    jvm_frame(VM_CODE, (__u64)jvm_get(reader, reader->layout.compile_id)
				       << VM_PLACE_BITS) != frame - vm_frame_place(frame))
		return 0;
	return jvm_get(reader, target->vm.method);
}

static bool describe_compiled(struct builder *builder, __u64 frame)
{
	struct jvm_target *target = builder->target;
	const struct jvm_reader *reader = target->reader;
	const struct jvm_layout *layout = &reader->layout;
	uint64_t method_addr = find_nmethod(target, frame);
	uint64_t code_offset = jvm_get_place(reader, layout->code) - layout->code_start;
	uint64_t oop_maps = jvm_get(reader, target->vm.oop_maps);
	AUTO_BUFFER struct buffer pcs = { 0 };

	builder->table->header.start = (uint32_t)(reader->blob - layout->code_start);
	builder->table->header.end =
		builder->table->header.start + (uint32_t)jvm_get(reader, layout->blob_size);
	bool has_copied = method_addr && copy_debug_info(builder, &pcs);

	if (!method_addr || !add_outermost(builder, method_addr))
		return false;
	if (!has_copied || !add_points(builder, &pcs, (uint32_t)code_offset))
		builder->table->points.count = 0;
	// Each safepoint has a PcDesc and a map of its references. Only DebugNonSafepoints makes
	// more of the first. A native method's wrapper has neither bytecodes nor inlined calls.
	builder->table->header.points_are_ranges =
		builder->table->points.count >
			(uint64_t)jvm_target_field(target, oop_maps, target->vm.oop_map_count) ||
		(has_copied && !pcs.count);
	builder->table->header.may_hide_calls = !builder->table->header.points_are_ranges;
	vm_memory_refresh(target->memory);
	return find_nmethod(target, frame) == method_addr;
}

// HotSpot lists the stubs that share a blob, but does not publish the layout of that list. Each
// entry has the next, a group and a name; in Java 8 an index; and its start and end.
static void add_listed_stubs(struct builder *builder, uint64_t blob, uint64_t blob_bytes)
{
	struct jvm_target *target = builder->target;
	uint64_t entry[6] = { vm_memory_word(target->memory, target->vm.stub_list) };
	const uint64_t *range = entry + 3 + (target->vm.release == 8);
	char name[128];

	for (int i = 0;
	     i < MAX_STUBS && vm_memory_read(target->memory, entry, sizeof(entry), entry[0]); i++) {
		if (range[0] < blob || range[0] >= range[1] || range[1] > blob + blob_bytes ||
		    !*vm_memory_string(target->memory, name, sizeof(name), entry[2]))
			continue;
		struct vm_scope scope = { .function = vm_table_add_function(builder->table, name,
									    "", 0) };

		VEC_PUSH(&builder->table->points, { (uint32_t)(range[0] - blob), 0 });
		VEC_PUSH(&builder->table->points, { (uint32_t)(range[1] - blob),
						    vm_table_add_scope(builder->table, scope) });
	}
}

// Where one stub ends and the next starts, the end comes first.
static int compare_points(const void *a, const void *b)
{
	const struct vm_point *left = a;
	const struct vm_point *right = b;

	return COMPARE(left->offset, right->offset) ?: COMPARE(right->scope, left->scope);
}

static bool describe_stub(struct builder *builder, __u64 frame)
{
	struct jvm_target *target = builder->target;
	struct jvm_reader *reader = target->reader;
	char name[128];

	if (!jvm_find_blob(reader, reader->layout.code_start + vm_frame_place(frame)) ||
	    jvm_blob_is_nmethod(reader) ||
	    reader->blob != reader->layout.code_start + vm_frame_place(frame) ||
	    !*vm_memory_string(target->memory, name, sizeof(name),
			       jvm_get(reader, reader->layout.blob_name)))
		return false;
	vm_table_add_scope(builder->table,
			   (struct vm_scope){ .function = vm_table_add_function(builder->table,
										name, "", 0) });
	add_listed_stubs(builder, reader->blob, jvm_get(reader, reader->layout.blob_size));
	VEC_SORT(&builder->table->points, compare_points);
	builder->table->header =
		(struct vm_table_header){ .end = UINT32_MAX, .points_are_ranges = true };
	return true;
}

bool jvm_describe(struct vm_target *process, struct vm_site site, struct vm_table *table)
{
	const struct jvm_facts facts = jvm_facts_of(&process->facts);
	struct jvm_reader reader = { .layout = facts.layout, .memory = &process->memory };
	struct jvm_target target = { &reader, &process->memory, facts };
	AUTO(builder_free) struct builder builder = { .target = &target, .table = table };

	if (vm_frame_type(site.frame) == VM_CODE)
		return describe_compiled(&builder, site.frame);
	return vm_frame_type(site.frame) == VM_STUB
		       ? describe_stub(&builder, site.frame)
		       : describe_interpreted(&builder, site.frame,
					      vm_low_bits(site.address, VM_VALUE_BITS));
}
