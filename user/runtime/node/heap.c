#include "runtime/node/heap.h"

#include "base/numbers.h"
#include "base/scope.h"

#define MAX_ARRAY_BYTES (4 * MIB)
#define MAX_TEXT_UNITS 600
#define MAX_STRING_DEPTH 32

// The low bits of a string's type.
enum {
	STRING_SEQUENTIAL = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_FORM_MASK = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16, // an external one without a pointer to its characters
};

void node_heap_open(struct node_heap *heap, struct vm_target *target)
{
	*heap = (struct node_heap){ .reader.memory = &target->memory, .exec_id = target->exec_id };
	memcpy(&heap->facts, target->facts.own, sizeof(heap->facts));
	heap->reader.layout = heap->facts.layout;
}

__u16 node_type_of(struct node_heap *heap, __u64 object)
{
	__u64 map = node_field(heap, object, 0);

	return node_is_pointer(map) ? node_type_in(&heap->reader, map) : UINT16_MAX;
}

bool node_read_bytes(struct node_heap *heap, __u64 array, __u64 first_offset, struct buffer *to)
{
	__u64 length = node_field(heap, array, NODE_FIRST_FIELD);
	__u64 start = array - NODE_POINTER_TAG + first_offset;

	return length && !(__u32)length &&
	       vm_memory_copy(heap->reader.memory, to, start, start + (__u32)node_integer(length),
			      MAX_ARRAY_BYTES);
}

int64_t node_string_length(struct node_heap *heap, __u64 string)
{
	if (node_type_of(heap, string) >= heap->facts.first_nonstring_type)
		return -1;
	// The length is the upper half of a word, and the string may end there.
	return (__u32)node_integer(
		node_field(heap, string, heap->facts.string_length - sizeof(__u32)));
}

static bool read_flat(struct node_heap *heap, __u64 chars_addr, bool is_one_byte, size_t first,
		      size_t count, uint16_t *to)
{
	size_t width = is_one_byte ? 1 : 2;

	if (!vm_memory_read(heap->reader.memory, to, count * width, chars_addr + first * width))
		return false;
	for (size_t i = is_one_byte ? count : 0; i--;)
		to[i] = ((const uint8_t *)to)[i];
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
static bool read_units(struct node_heap *heap, __u64 string, size_t first, size_t count,
		       uint16_t *to, int depth)
{
	__u16 type = node_type_of(heap, string);

	if (!count)
		return true;
	if (depth == MAX_STRING_DEPTH ||
	    node_string_length(heap, string) < (int64_t)(first + count))
		return false;
	if ((type & STRING_FORM_MASK) == STRING_SEQUENTIAL)
		return read_flat(heap, string - NODE_POINTER_TAG + heap->facts.string_chars,
				 type & STRING_ONE_BYTE, first, count, to);
	__u64 left = node_field(heap, string, heap->facts.string_chars);
	__u64 right = node_field(heap, string, heap->facts.string_chars + sizeof(__u64));

	switch (type & STRING_FORM_MASK) {
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) &&
		       read_flat(heap, right, type & STRING_ONE_BYTE, first, count, to);
	case STRING_THIN:
		return read_units(heap, left, first, count, to, depth + 1);
	case STRING_SLICED:
		return read_units(heap, left, first + (__u32)node_integer(right), count, to,
				  depth + 1);
	case STRING_CONS:
		break;
	default:
		return false;
	}
	size_t split = (size_t)MAX(node_string_length(heap, left), 0);
	size_t in_left = MIN(count, split - MIN(first, split));

	return read_units(heap, left, first, in_left, to, depth + 1) &&
	       read_units(heap, right, first + in_left - split, count - in_left, to + in_left,
			  depth + 1);
}

bool node_read_units(struct node_heap *heap, __u64 string, size_t first, size_t count, uint16_t *to)
{
	return read_units(heap, string, first, count, to, 0);
}

char *node_read_text(struct node_heap *heap, __u64 string, size_t first, size_t count)
{
	uint16_t units[MAX_TEXT_UNITS + 1] = { 0 };
	struct buffer text = { 0 };

	count = MIN(count, MAX_TEXT_UNITS);
	if (!node_read_units(heap, string, first, count, units))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		uint32_t unit = units[i];

		if (unit >> 10 == 0x36 && units[i + 1] >> 10 == 0x37)
			buffer_put_character(
				&text, 0x10000 + ((unit & 0x3ff) << 10 | (units[++i] & 0x3ff)));
		else
			buffer_put_character(&text, unit);
	}
	VEC_PUSH(&text, 0);
	return (char *)text.items;
}
