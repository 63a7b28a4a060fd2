#include "runtime/vm/codes.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/scope.h"
#include "runtime/vm/table.h"

// Its slots in the two maps.
#define CODE_OVERHEAD_BYTES 128

// The arrays follow it, in the same block of memory.
struct vm_code {
	struct list_link link;
	uint64_t key;
	uint64_t added_ns;
	uint32_t used_in; // the period
	uint32_t bytes;
	struct vm_table_header header;
	const struct vm_point *points;
	const struct vm_scope *scopes;
	const struct vm_function *functions;
	const char *text;
	__u64 frames[]; // for each scope
};

static uint64_t key_of(uint64_t exec_id, struct vm_site site)
{
	return vm_code_key(site) ^ exec_id;
}

static void drop(struct vm_codes *codes, struct vm_code *code)
{
	for (uint32_t i = 0; i < code->header.scope_count; i++) {
		if (hashmap_get(&codes->by_scope, code->frames[i]) == code)
			hashmap_remove(&codes->by_scope, code->frames[i]);
	}
	hashmap_remove(&codes->by_key, code->key);
	list_remove(&codes->by_use, &code->link);
	codes->bytes -= code->bytes;
	free(code);
}

void vm_codes_trim(struct vm_codes *codes, size_t max_bytes, uint32_t max_periods)
{
	for (struct list_link *link = codes->by_use.first, *next; link; link = next) {
		struct vm_code *code = LIST_ITEM(link, struct vm_code, link);

		next = link->next;
		if (codes->bytes <= max_bytes && codes->period - code->used_in < max_periods)
			break;
		drop(codes, code);
	}
	codes->period++;
	if (codes->by_use.first)
		return;
	hashmap_free(&codes->by_key);
	hashmap_free(&codes->by_scope);
}

void vm_codes_free(struct vm_codes *codes)
{
	vm_codes_trim(codes, 0, 0);
}

// 0 if there is no such text, or it is too long.
static uint64_t hash_text(const struct vm_code *code, uint32_t offset)
{
	size_t length = offset < code->header.text_bytes
				? strnlen(code->text + offset, VM_MAX_TEXT_BYTES)
				: VM_MAX_TEXT_BYTES;

	return length < VM_MAX_TEXT_BYTES ? hash_bytes(code->text + offset, length) | 1 : 0;
}

// Equal names and lines give equal frames, whatever code or process they are from.
static bool make_frames(struct vm_code *code, enum runtime_index runtime)
{
	const struct vm_table_header *header = &code->header;
	AUTO_FREE uint16_t *depths = mem_alloc(header->scope_count + 1, sizeof(*depths));

	for (uint32_t i = 0; i < header->scope_count; i++) {
		const struct vm_scope *scope = &code->scopes[i];

		if (scope->caller > i || scope->function >= header->function_count ||
		    depths[scope->caller] > VM_MAX_INLINE_DEPTH)
			return false;
		const struct vm_function *function = &code->functions[scope->function];
		const uint64_t parts[] = { hash_text(code, function->name),
					   hash_text(code, function->file), function->start_line,
					   scope->line,
					   scope->caller ? code->frames[scope->caller - 1] : 0 };

		if (!parts[0] || !parts[1])
			return false;
		depths[i + 1] = depths[scope->caller] + 1;
		code->frames[i] = vm_frame(runtime, VM_SCOPE, hash_bytes(parts, sizeof(parts)));
	}
	for (uint32_t i = 0; i < header->point_count; i++) {
		if (code->points[i].scope >= header->scope_count)
			return false;
	}
	return true;
}

bool vm_codes_add(struct vm_codes *codes, uint64_t exec_id, struct vm_site site,
		  struct cursor *table)
{
	const struct vm_table_header header = CURSOR_READ(table, struct vm_table_header);
	size_t bytes = header.point_count * sizeof(struct vm_point) +
		       header.scope_count * sizeof(struct vm_scope) +
		       header.function_count * sizeof(struct vm_function) + header.text_bytes;
	const void *arrays = cursor_take(table, bytes);

	if (!arrays || header.scope_count > VM_MAX_SCOPES)
		return false;
	size_t arrays_at = offsetof(struct vm_code, frames[header.scope_count]);
	// The byte after the text ends its last string, whatever the worker sent.
	AUTO_FREE struct vm_code *code = mem_alloc(1, arrays_at + bytes + 1);

	*code = (struct vm_code){ .key = key_of(exec_id, site),
				  .added_ns = monotonic_ns(),
				  .used_in = codes->period,
				  .bytes = (uint32_t)(arrays_at + bytes + CODE_OVERHEAD_BYTES),
				  .header = header };
	code->points = memcpy((char *)code + arrays_at, arrays, bytes);
	code->scopes = (const void *)(code->points + header.point_count);
	code->functions = (const void *)(code->scopes + header.scope_count);
	code->text = (const void *)(code->functions + header.function_count);
	if (!make_frames(code, frame_runtime(site.frame)))
		return false;
	// The first table stays, since frames of it may be waiting for their names.
	if (hashmap_get(&codes->by_key, code->key))
		return true;
	hashmap_put(&codes->by_key, code->key, code);
	list_append(&codes->by_use, &code->link);
	codes->bytes += TAKE(code)->bytes;
	return true;
}

static struct vm_code *use(struct vm_codes *codes, uint64_t exec_id, struct vm_site site)
{
	struct vm_code *code = hashmap_get(&codes->by_key, key_of(exec_id, site));

	if (code && code->used_in != codes->period) {
		code->used_in = codes->period;
		list_remove(&codes->by_use, &code->link);
		list_append(&codes->by_use, &code->link);
	}
	return code;
}

uint64_t vm_codes_known_since(struct vm_codes *codes, uint64_t exec_id, struct vm_site site)
{
	struct vm_code *code = use(codes, exec_id, site);

	// What kept the worker from reading it, such as a collection, may have passed.
	if (code && !code->header.scope_count && monotonic_ns() > code->added_ns + VM_RETRY_NS)
		drop(codes, TAKE(code));
	return code ? code->added_ns : NO_DEADLINE;
}

// The first point after that offset, or NULL.
static const struct vm_point *find_point(const struct vm_code *code, uint32_t offset)
{
	size_t low = 0;

	for (size_t high = code->header.point_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (code->points[middle].offset > offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low < code->header.point_count ? &code->points[low] : NULL;
}

__u64 vm_codes_resolve(struct vm_codes *codes, uint64_t exec_id, struct vm_site site,
		       bool *lacks_inlining)
{
	struct vm_code *code = use(codes, exec_id, site);
	uint32_t offset = vm_frame_offset(site.frame);

	if (!code || !code->header.scope_count || offset < code->header.start ||
	    offset >= code->header.end)
		return vm_frame(frame_runtime(site.frame), VM_UNKNOWN, 0);
	const struct vm_point *point = find_point(code, offset);
	// A caller's look-up address is the last byte of its call, which a point follows.
	bool holds = point && (code->header.points_are_ranges || point->offset == offset + 1);
	__u64 scope_frame = code->frames[holds ? point->scope : 0];

	*lacks_inlining |= !holds && code->header.may_hide_calls;
	hashmap_put(&codes->by_scope, scope_frame, code);
	return scope_frame;
}

bool vm_codes_name(const struct vm_codes *codes, __u64 scope_frame, struct names *names)
{
	const struct vm_code *code = hashmap_get(&codes->by_scope, scope_frame);
	AUTO_VEC VEC(struct source_frame) frames = { 0 };
	uint32_t next = 1; // the scope plus one

	if (!code)
		return false;
	while (code->frames[next - 1] != scope_frame)
		next++;
	for (; next; next = code->scopes[next - 1].caller) {
		const struct vm_scope *scope = &code->scopes[next - 1];
		const struct vm_function *function = &code->functions[scope->function];
		const char *name = code->text + function->name;

		VEC_PUSH(&frames, { name, name, code->text + function->file, scope->line,
				    function->start_line });
	}
	names_add_address(names, frames.items, (uint32_t)frames.count);
	return true;
}
