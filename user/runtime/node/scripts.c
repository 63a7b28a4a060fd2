#include "runtime/node/scripts.h"

#include "base/hash.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"

#define MAX_SOURCE_UNITS (24 * MIB)
#define MAX_LINES 700000
#define MAX_KEPT_BYTES (6 * MIB)
#define SCRIPT_OVERHEAD_BYTES 256
#define UNITS_AT_ONCE 16384
#define LINE_SEPARATOR 0x2028 // the paragraph separator follows it

static struct {
	struct hashmap by_key;
	struct list by_use; // the least recently used first
	size_t bytes;
} kept;

static size_t bytes_of(const struct node_script *script)
{
	return SCRIPT_OVERHEAD_BYTES + script->line_starts.capacity * sizeof(uint32_t) +
	       script->members.all.capacity * sizeof(struct node_member);
}

static void node_script_destroy(struct node_script *script)
{
	if (!script)
		return;
	VEC_FREE(&script->line_starts);
	VEC_FREE(&script->members.all);
	free(script);
}

DEFINE_AUTO(node_script);

// Gives a byte for each code unit.
static bool read_source(struct node_heap *heap, __u64 source, uint8_t *text, size_t length)
{
	uint16_t units[UNITS_AT_ONCE];

	for (size_t done = 0, count; done < length; done += count) {
		count = MIN(length - done, UNITS_AT_ONCE);
		if (!node_read_units(heap, source, done, count, units))
			return false;
		for (size_t i = 0; i < count; i++)
			text[done + i] = (units[i] & ~1) == LINE_SEPARATOR
						 ? '\n'
						 : (uint8_t)MIN(units[i], UINT8_MAX);
	}
	return true;
}

static void find_lines(struct node_script *script, const uint8_t *text, uint32_t length)
{
	VEC_PUSH(&script->line_starts, 0);
	for (uint32_t i = 0; i < length && script->line_starts.count <= MAX_LINES; i++) {
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n'))
			VEC_PUSH(&script->line_starts, i + 1);
	}
	if (script->line_starts.count > MAX_LINES)
		VEC_FREE(&script->line_starts);
}

// False if the source moved while it was being read.
static bool read_script(struct node_heap *heap, __u64 object, struct node_script *script)
{
	__u64 source = node_field(heap, object, heap->facts.script_source);
	__u64 map = node_field(heap, source, 0);
	int64_t length = node_string_length(heap, source);

	script->first_line =
		node_integer(node_field(heap, object, heap->facts.script_name + sizeof(__u64)));
	if (length >= 0 && length <= (int64_t)MAX_SOURCE_UNITS) {
		AUTO_FREE uint8_t *text = mem_alloc((size_t)length + 1, 1);

		if (read_source(heap, source, text, (size_t)length)) {
			find_lines(script, text, (uint32_t)length);
			node_members_find(&script->members, text, (uint32_t)length);
		}
	}
	vm_memory_refresh(heap->reader.memory);
	return node_is_pointer(map) && node_field(heap, source, 0) == map &&
	       node_field(heap, object, heap->facts.script_source) == source;
}

void node_scripts_trim(void)
{
	while (kept.bytes > MAX_KEPT_BYTES && kept.by_use.first) {
		struct node_script *oldest = LIST_ITEM(kept.by_use.first, struct node_script, link);

		kept.bytes -= bytes_of(oldest);
		list_remove(&kept.by_use, &oldest->link);
		node_script_destroy(hashmap_remove(&kept.by_key, oldest->key));
	}
}

const struct node_script *node_script_find(struct node_heap *heap, __u64 script)
{
	// Each thread counts its scripts by itself, so the id alone does not tell.
	const uint64_t parts[] = { heap->exec_id, script,
				   node_field(heap, script, heap->facts.layout.script_id) };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct node_script *found = hashmap_get(&kept.by_key, key);

	if (found) {
		list_remove(&kept.by_use, &found->link);
		list_append(&kept.by_use, &found->link);
		return found;
	}
	AUTO_DESTROY(node_script) struct node_script *made = NEW(struct node_script);

	made->key = key;
	if (kept.bytes > 2 * MAX_KEPT_BYTES || !read_script(heap, script, made))
		return NULL;
	kept.bytes += bytes_of(made);
	hashmap_put(&kept.by_key, key, made);
	list_append(&kept.by_use, &made->link);
	return TAKE(made);
}

struct node_position node_script_position(const struct node_script *script, uint32_t offset)
{
	size_t low = 0;

	for (size_t high = script->line_starts.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (script->line_starts.items[middle] > offset)
			high = middle;
		else
			low = middle + 1;
	}
	if (!low)
		return (struct node_position){ 0 };
	return (struct node_position){ (uint32_t)CLAMP((int64_t)low + script->first_line, 0,
						       INT32_MAX),
				       offset - script->line_starts.items[low - 1] + 1 };
}
