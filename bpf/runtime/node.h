// Stepping through V8's frames (see runtime/node/step.h).
#pragma once

#include "bpf/steppers.h"
#include "bpf/tables.h"
#include "runtime/node/step.h"

DEFINE_MAP(stepper_node_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct node_walk, 1, 0);

// What node_search_code() has found, by a hash of the process and the address. Each is one word, so
// CPUs share them without locks.
#define NODE_HINTS 32768
DEFINE_MAP(stepper_node_hints, BPF_MAP_TYPE_ARRAY, __u32, __u64, NODE_HINTS, 0);

union node_hint {
	__u64 word;
	struct {
		__u32 check; // on the code's id; or on the time, where there is no code
		__u16 kind;
		__u16 distance; // back to the start, in units of the alignment
	};
};

#define NODE_NO_CODE_SHIFT 30 // so for a second

STEP_INLINE long node_read(struct node_reader *reader __attribute__((unused)), void *to, __u32 size,
			   __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address);
}

__noinline int node_locate_in_table(struct node_walk *walk, __u64 address)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!walk || !space || !(walk->native_frame = find_frame(&space->walk, address)))
		return NODE_NOWHERE;
	return frame_kind(walk->native_frame) == FRAME_FILE ? NODE_IN_FILE : NODE_GENERATED;
}

STEP_INLINE int node_locate(struct node_walk *walk, __u64 address)
{
	return node_locate_in_table(walk, address);
}

STEP_INLINE int node_find_code(struct node_walk *walk, __u64 address)
{
	struct workspace *space = array_at(&workspaces, 0);
	struct node_reader *reader = &walk->reader;
	__u64 unit = address / NODE_CODE_ALIGNMENT;

	if (!space)
		return false;
	__u64 hash = mix(space->record.key.owner.exec_id, unit);
	__u64 *kept = array_at(&stepper_node_hints, hash % NODE_HINTS);
	__u64 none = (__u32)mix(hash, space->record.header.time_ns >> NODE_NO_CODE_SHIFT);

	if (!kept)
		return false;
	union node_hint hint = { *(volatile __u64 *)kept };

	if (hint.word == none)
		return false;
	reader->kind = hint.kind;
	if (hint.kind && node_read_stream(reader, (unit - hint.distance) * NODE_CODE_ALIGNMENT) &&
	    hint.check == (__u32)mix(hash, reader->code_id))
		return true;
	if (!node_search_code(reader, address)) {
		*(volatile __u64 *)kept = none;
		return false;
	}
	hint.check = (__u32)mix(hash, reader->code_id);
	hint.kind = reader->kind;
	hint.distance = unit - reader->start / NODE_CODE_ALIGNMENT;
	*(volatile __u64 *)kept = hint.word;
	walk->has_new_code = true;
	return true;
}

static __always_inline void node_begin_walk(const struct node_layout *layout)
{
	struct node_walk *walk = array_at(&stepper_node_walks, 0);

	if (!walk)
		return;
	walk->reader.layout = *layout;
	walk->callee_is_stub = walk->callee_built_nothing = false;
	node_forget_scripts(&walk->reader);
}

static __always_inline void node_note_site(struct node_walk *walk, struct sample_record *record,
					   __u64 at)
{
	const struct vm_site site = { walk->frames[at + 1], walk->frames[at] };

	if (walk->count > at + 1 && vm_frame_is(site.address, RUNTIME_node, VM_ADDRESS) &&
	    (at || walk->has_new_code))
		note_code(record, vm_code_key(site));
}

static __always_inline int node_step_frame(struct workspace *space)
{
	struct node_walk *walk = array_at(&stepper_node_walks, 0);
	struct sample_record *record = &space->record;

	if (!walk)
		return END_NO_UNWIND_INFO;
	int result =
		node_step(walk, &space->walk.native, record->frames, &record->user_frame_count);

	// A compiled function comes first, an interpreted one after its builtin.
	node_note_site(walk, record, 0);
	node_note_site(walk, record, 1);
	return result;
}
