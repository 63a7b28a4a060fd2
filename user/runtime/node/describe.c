#include "runtime/node/describe.h"

#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "runtime/node/function.h"
#include "runtime/node/scripts.h"

#define MAX_FUNCTIONS 4096
#define MAX_ENTRIES 250000
#define NO_SCOPE UINT32_MAX
#define WEAK_BIT 2	   // of a pointer
#define PREFIX_BYTECODES 4 // they come first, and widen the operands of the next

// A position has a flag for code that is not JavaScript, and then these two numbers plus one.
#define POSITION_OFFSET(position) ((uint32_t)((position) >> 1) % (1U << 30))
#define POSITION_INLINING(position) ((uint16_t)((position) >> 31))
#define PROLOGUE UINT64_MAX // in place of a position

// A call that was inlined.
struct inlining {
	uint64_t position; // of the call
	int32_t literal;   // has the callee, or is -1 for the compiled function itself
	int32_t padding;
};

struct entry {
	uint32_t offset; // in the bytecode or the instructions, plus one
	uint64_t position;
};

struct builder {
	struct node_heap *heap;
	struct vm_table *table;
	VEC(__u64) scripts; // for each function
	VEC(struct entry) entries;

	// Of optimized code.
	struct buffer inlinings;
	__u64 literals;
	struct hashmap function_by_shared; // plus one
};

static void builder_free(struct builder *builder)
{
	VEC_FREE(&builder->scripts);
	VEC_FREE(&builder->entries);
	VEC_FREE(&builder->inlinings);
	hashmap_free(&builder->function_by_shared);
}

// Returns its index, or -1.
static int find_function(struct builder *builder, __u64 shared)
{
	uintptr_t known = (uintptr_t)hashmap_get(&builder->function_by_shared, shared);

	if (known || builder->scripts.count == MAX_FUNCTIONS)
		return (int)known - 1;
	__u64 script = node_function_add(builder->heap, shared, builder->table);

	if (!script)
		return -1;
	VEC_PUSH(&builder->scripts, script);
	hashmap_put(&builder->function_by_shared, shared, (void *)builder->scripts.count);
	return (int)builder->scripts.count - 1;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
static uint32_t find_scope(struct builder *builder, uint64_t position, int depth)
{
	struct node_heap *heap = builder->heap;
	uint32_t caller = 0; // plus one
	int function = 0;

	if (position == PROLOGUE)
		return vm_table_add_scope(
			builder->table,
			(struct vm_scope){ .line = builder->table->functions.items[0].start_line });
	if (position % 2 ||
	    pool_count(&builder->table->scopes) >= VM_MAX_SCOPES - VM_MAX_INLINE_DEPTH)
		return 0;
	if (POSITION_INLINING(position)) {
		struct cursor cursor =
			cursor_over(builder->inlinings.items, builder->inlinings.count);

		cursor_take(&cursor, (POSITION_INLINING(position) - 1U) * sizeof(struct inlining));
		const struct inlining call = CURSOR_READ(&cursor, struct inlining);
		__u64 slot = heap->facts.array_items + (__u64)call.literal * sizeof(__u64);

		if (cursor.failed || depth == VM_MAX_INLINE_DEPTH)
			return NO_SCOPE;
		if (call.literal >= 0)
			function =
				find_function(builder, node_field(heap, builder->literals, slot) &
							       ~(__u64)WEAK_BIT);
		caller = find_scope(builder, call.position, depth + 1) + 1;
		if (function < 0 || !caller)
			return NO_SCOPE;
	}
	const struct node_script *script = node_script_find(heap, builder->scripts.items[function]);
	uint32_t line = script && POSITION_OFFSET(position)
				? node_script_position(script, POSITION_OFFSET(position) - 1).line
				: 0;

	return vm_table_add_scope(builder->table,
				  (struct vm_scope){ line, (uint16_t)caller, (uint16_t)function });
}

static uint64_t read_signed(struct cursor *cursor)
{
	uint64_t zigzag = cursor_leb128(cursor, false);

	return zigzag >> 1 ^ -(zigzag & 1);
}

// Each entry holds from its offset on, and is stored as differences from the last. A function that
// Node has taken from its snapshot may have no table.
static void read_positions(struct builder *builder, __u64 owner, __u64 field)
{
	struct node_heap *heap = builder->heap;
	__u64 array = node_field(heap, owner, field);
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct entry entry = { 0 };

	if (node_type_of(heap, array) == heap->facts.layout.oddball_type ||
	    !node_read_bytes(heap, array, heap->facts.array_items, &bytes))
		return;
	for (struct cursor cursor = cursor_over(bytes.items, bytes.count);
	     cursor.left && !cursor.failed;) {
		// The low bits are flags.
		entry.offset += (uint32_t)(cursor_leb128(&cursor, false) >>
					   (heap->facts.position_has_two_flags ? 2 : 1));
		entry.position += read_signed(&cursor);
		if (builder->entries.count == MAX_ENTRIES) {
			builder->entries.count = 0;
			return;
		}
		VEC_PUSH(&builder->entries, entry);
	}
}

// Says that the position holds up to that offset.
static bool add_range(struct builder *builder, uint32_t end, uint64_t position)
{
	struct vm_table *table = builder->table;
	uint32_t scope = find_scope(builder, position, 0);

	if (table->points.count && VEC_LAST(&table->points)->scope == scope)
		table->points.count--;
	VEC_PUSH(&table->points, { end, scope });
	return scope != NO_SCOPE;
}

// `skew` is what the entries' offsets have more than a frame's. What lies before the first entry
// is the prologue. The last entry is left to the caller.
static bool add_entries(struct builder *builder, uint32_t skew)
{
	uint64_t position = PROLOGUE;

	VEC_FOREACH(entry, &builder->entries) {
		if (entry->offset > skew && !add_range(builder, entry->offset - skew, position))
			return false;
		position = entry->position;
	}
	return true;
}

// See node_has_bytecode().
static __u64 find_bytecode(struct node_heap *heap)
{
	const struct node_layout *layout = &heap->facts.layout;
	__u64 data = heap->reader.shared_data;
	__u64 inner = node_field(heap, data, layout->code_data);
	const __u64 candidates[] = { data, inner, node_field(heap, data, NODE_FIRST_FIELD),
				     node_field(heap, inner, NODE_FIRST_FIELD) };

	for (size_t i = 0; i < ARRAY_LEN(candidates); i++) {
		if (node_type_of(heap, candidates[i]) == layout->bytecode_type)
			return candidates[i];
	}
	return 0;
}

// With its prefix. 0 if it is not known.
static size_t bytecode_size(const struct node_facts *facts, struct cursor bytecodes)
{
	uint8_t code = CURSOR_READ(&bytecodes, uint8_t);
	size_t scale = code < PREFIX_BYTECODES ? 1U + code % 2 : 0;

	code = scale ? CURSOR_READ(&bytecodes, uint8_t) : code;
	if (code >= facts->bytecode_count || facts->bytecode_count > NODE_MAX_BYTECODES)
		return 0;
	return facts->bytecode_sizes[scale * facts->bytecode_count + code] + (scale != 0U);
}

// Baseline code lists how long its prologue is, and then each bytecode's instructions. It has no
// lines unless that list and the bytecodes end together.
static bool add_baseline(struct builder *builder, __u64 bytecode)
{
	struct node_heap *heap = builder->heap;
	AUTO_BUFFER struct buffer length_bytes = { 0 };
	AUTO_BUFFER struct buffer code_bytes = { 0 };

	if (!builder->entries.count ||
	    !node_read_bytes(heap, bytecode, heap->facts.layout.bytecode_header, &code_bytes) ||
	    !node_read_bytes(heap, node_field(heap, heap->reader.code, heap->facts.code_positions),
			     heap->facts.array_items, &length_bytes))
		return true;
	struct cursor lengths = cursor_over(length_bytes.items, length_bytes.count);
	struct cursor bytecodes = cursor_over(code_bytes.items, code_bytes.count);
	const struct entry *entry = builder->entries.items;
	uint32_t end = (uint32_t)cursor_leb128(&lengths, false);
	bool is_sound = add_range(builder, end, entry->position);

	while (is_sound && bytecodes.left && lengths.left && !lengths.failed) {
		size_t size = bytecode_size(&heap->facts, bytecodes);

		while (entry != VEC_LAST(&builder->entries) &&
		       entry[1].offset <= code_bytes.count - bytecodes.left + 1)
			entry++;
		end += (uint32_t)cursor_leb128(&lengths, false);
		is_sound = size && cursor_take(&bytecodes, size) &&
			   add_range(builder, end, entry->position);
	}
	if (!is_sound || bytecodes.left || lengths.left)
		builder->table->points.count = 0;
	return true;
}

static bool add_optimized(struct builder *builder)
{
	struct node_heap *heap = builder->heap;
	__u64 data = node_field(heap, heap->reader.code, heap->facts.layout.code_data);

	builder->literals = node_field(heap, data, heap->facts.data_literals);
	node_read_bytes(heap, node_field(heap, data, heap->facts.data_inlinings),
			heap->facts.array_items, &builder->inlinings);
	read_positions(builder, heap->reader.code, heap->facts.code_positions);
	// Slow paths and the exits for deoptimization follow the last entry, and have none of their
	// own.
	builder->table->header.may_hide_calls = builder->inlinings.count || !builder->entries.count;
	return add_entries(builder, 1);
}

// Reads the site's function and code as a step has, and returns whether they are still the same.
static bool find_site(struct node_heap *heap, struct vm_site site)
{
	struct node_reader *reader = &heap->reader;
	enum node_tier tier = node_tier_of(site.address);
	__u64 address = vm_low_bits(site.address, VM_ADDRESS_BITS);
	bool is_found;

	node_forget_scripts(reader);
	if (tier == NODE_OPTIMIZED)
		is_found = node_try_start(reader, address, address) == NODE_FOUND &&
			   node_is_optimized(reader) &&
			   node_read_optimized(reader) == NODE_OF_SCRIPT;
	else
		is_found = node_read_shared(reader, address) == NODE_OF_SCRIPT;
	if (is_found && tier == NODE_BASELINE) {
		__u64 stream = reader->layout.stream_is_code
				       ? reader->shared_data
				       : node_field(heap, reader->shared_data, NODE_CODE_STREAM);

		is_found = node_read_stream(reader, stream - NODE_POINTER_TAG +
							    reader->layout.stream_header);
	}
	return is_found && vm_code_key(node_site(reader, tier, 0)) == vm_code_key(site);
}

static bool describe_once(struct vm_target *target, struct vm_site site, struct vm_table *table)
{
	enum node_tier tier = node_tier_of(site.address);
	struct node_heap heap;
	AUTO(builder_free) struct builder builder = { .heap = &heap, .table = table };

	node_heap_open(&heap, target);
	if (!find_site(&heap, site) || find_function(&builder, heap.reader.shared) < 0)
		return false;
	vm_table_add_scope(table, (struct vm_scope){ 0 });
	table->header = (struct vm_table_header){ .end = UINT32_MAX,
						  .points_are_ranges = true,
						  .may_hide_calls = tier == NODE_UNPLACED };
	if (tier == NODE_OPTIMIZED)
		return add_optimized(&builder);
	if (tier == NODE_UNPLACED)
		return add_range(&builder, 1, 0);
	__u64 bytecode = find_bytecode(&heap);

	read_positions(&builder, bytecode, heap.facts.bytecode_positions);
	if (tier == NODE_BASELINE)
		return add_baseline(&builder, bytecode);
	return !builder.entries.count ||
	       (add_entries(&builder, 0) &&
		add_range(&builder, UINT32_MAX, VEC_LAST(&builder.entries)->position));
}

// The collector runs meanwhile. Only what reads the same twice is believed.
bool node_describe(struct vm_target *target, struct vm_site site, struct vm_table *table)
{
	AUTO(vm_table_free) struct vm_table again = { 0 };
	AUTO_BUFFER struct buffer first = { 0 };
	AUTO_BUFFER struct buffer second = { 0 };

	node_scripts_trim();
	if (!describe_once(target, site, table))
		return false;
	vm_memory_refresh(&target->memory);
	if (!describe_once(target, site, &again))
		return false;
	vm_table_put(table, &first);
	vm_table_put(&again, &second);
	return first.count == second.count && !memcmp(first.items, second.items, first.count);
}
