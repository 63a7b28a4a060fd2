// The step from a frame without a sure rule to its caller, in a process that has V8. The kernel
// takes it on a live stack (bpf/runtime/node.h), and a worker on a copy (runtime/node/node.c).
//
// Such a frame runs generated code, or a builtin in V8's file. The interpreter is a set of
// builtins. All keep a frame pointer, but many builtins have no frame at all, and other code has
// none as it is entered and left. Each frame says what it is, so none is ever skipped.
#pragma once

#include "include/registers.h"

#ifdef SONDE_ARM64
#include "runtime/node/code_arm64.h"
#else
#include "runtime/node/code_x86_64.h"
#endif

// Baseline code has called the builtin that builds its frame by then.
#define NODE_BASELINE_PROLOGUE_BYTES 32

// The slot is written only before a call. A handler without a frame has the offset in a register.
STEP_FUNCTION int node_add_interpreted(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return 0;
	struct node_reader *reader = &walk->reader;
	__u64 first = reader->layout.bytecode_header - NODE_POINTER_TAG;
	__u64 offset = (__u64)node_integer(walk->offset);
	__u64 live = vm_register(native, NODE_REGISTER_OFFSET);

	if (live && vm_register(native, NODE_REGISTER_BYTECODE) == walk->bytecode &&
	    live - first <
		    (__u64)node_integer(node_fetch(reader, walk->bytecode, NODE_FIRST_FIELD)))
		offset = live;
	struct vm_site site = node_site(reader, NODE_INTERPRETED, offset - first + 1);

	site.address |= walk->callee_is_stub ? NODE_IN_HANDLER : 0;
	node_add_site(walk, site);
	return 0;
}

// Adds the function of the frame, if it has one, from the frame alone. `owner` is what
// node_read_function() has said of it.
STEP_FUNCTION int node_add_by_frame(struct node_walk *walk, struct native_walk *native, int owner)
{
	if (!walk || !native)
		return 0;
	struct node_reader *reader = &walk->reader;
	bool has_offset = walk->offset && !(__u32)walk->offset;
	bool is_own = owner == NODE_OF_SCRIPT && node_has_bytecode(reader, walk->bytecode);

	if (is_own && has_offset)
		node_add_interpreted(walk, native);
	else if (owner == NODE_OF_SCRIPT && (is_own || !walk->is_late))
		node_add_site(walk, node_site(reader, NODE_UNPLACED, !is_own));
	else if (owner == NODE_OF_SCRIPT ||
		 (walk->function && has_offset && node_is_pointer(walk->bytecode) &&
		  (owner == NODE_OF_NOTHING ||
		   (walk->is_late && node_type_in(reader, node_fetch(reader, walk->bytecode, 0)) ==
					     reader->layout.bytecode_type))))
		node_add(walk, node_frame(VM_UNKNOWN, 0));
	return 0;
}

// Also for generated code that is no function's, and for native code that has no rules.
STEP_FUNCTION int node_step_builtin(struct node_walk *walk, struct native_walk *native, int place)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	const struct node_layout *layout = &walk->reader.layout;
	int owner = node_read_function(&walk->reader, walk->function);
	bool is_empty =
		native->registers.values[REGISTER_FP] == native->registers.values[REGISTER_SP];

	if (place == NODE_GENERATED && node_is_of(walk, layout->wasm_frames))
		node_add_mark(walk, NODE_WASM, native_lookup_addr(native));
	else
		node_add(walk, walk->native_frame);
	walk->has_left = node_is_of(walk, layout->entry_frames) ||
			 (walk->type == NODE_NO_TYPE && !walk->function && !is_empty);
	// A script's frame is not the builtin's own. But what the builtin has on the stack may not
	// be a return address: some are jumped to, and some move their arguments.
	if (native->tentative_bytes ||
	    (!native->pc_is_return && owner == NODE_OF_SCRIPT && place != NODE_GENERATED)) {
		node_find_builtins_return(walk, native);
		if (node_locate(walk, walk->return_addr - 1) != NODE_NOWHERE &&
		    walk->return_addr != native->registers.pc) {
			walk->callee_is_stub = true;
			walk->callee_built_nothing = native->tentative_bytes != 0;
			return node_return(walk, native);
		}
	}
	node_add_by_frame(walk, native, owner);
	walk->callee_is_stub = walk->type == layout->stub_frame || is_empty;
	return node_leave(walk, native);
}

STEP_INLINE void node_add_compiled(struct node_walk *walk, struct native_walk *native,
				   bool is_known)
{
	struct node_reader *reader = &walk->reader;

	if (is_known)
		node_add_site(walk,
			      node_site(reader,
					node_is_optimized(reader) ? NODE_OPTIMIZED : NODE_BASELINE,
					native_lookup_addr(native) - reader->start));
	else
		node_add(walk, node_frame(VM_UNKNOWN, 0));
}

STEP_INLINE bool node_runs_baseline(struct node_reader *reader, __u64 function)
{
	return node_read_function(reader, function) == NODE_OF_SCRIPT &&
	       reader->shared_data == reader->code;
}

// Baseline code has no pointer to its function. Until the frame is built, a register has.
STEP_FUNCTION int node_step_baseline(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	struct node_reader *reader = &walk->reader;
	// In recursion the caller's frame has the same function.
	bool is_known = !node_is_entering_baseline(walk, native) &&
			node_runs_baseline(reader, walk->function);

	if (is_known || native->registers.pc - reader->start >= NODE_BASELINE_PROLOGUE_BYTES) {
		node_add_compiled(walk, native, is_known);
		return node_leave(walk, native);
	}
	node_add_compiled(
		walk, native,
		node_runs_baseline(reader, native->registers.values[NODE_REGISTER_FUNCTION]));
	if (native->registers.values[REGISTER_FP] - native->registers.values[REGISTER_SP] <
	    NODE_FUNCTION_SLOT)
		return node_leave(walk, native);
	node_find_return(walk, native, 0);
	return walk->return_addr ? node_return(walk, native) : END_NO_UNWIND_INFO;
}

STEP_FUNCTION int node_step_optimized(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	struct node_reader *reader = &walk->reader;

	// The worker checks that the code is this function's.
	if (native->pc_is_return && !walk->is_late) {
		node_add_compiled(walk, native,
				  node_read_function(reader, walk->function) == NODE_OF_SCRIPT);
		return node_leave(walk, native);
	}
	bool is_known = node_read_optimized(reader) == NODE_OF_SCRIPT;

	if (!native->pc_is_return && node_is_unbuilt(walk, native)) {
		node_add_compiled(walk, native, is_known);
		return node_return(walk, native);
	}
	bool is_own = !walk->function ||
		      node_fetch(reader, walk->function, reader->layout.function_shared) ==
			      reader->shared;

	// On a copy either of the two may have been replaced. On a live stack the frame is the
	// caller's.
	node_add_compiled(walk, native, is_known && (is_own || !walk->is_late));
	if (!is_own && !walk->is_late)
		node_add_by_frame(walk, native, node_read_function(reader, walk->function));
	return node_leave(walk, native);
}

// Native code may have called it.
STEP_INLINE int node_step_regexp(struct node_walk *walk, struct native_walk *native)
{
	node_add_mark(walk, NODE_REGEXP, native_lookup_addr(native));
	walk->has_left = true;
	return !native->pc_is_return && node_is_unbuilt(walk, native) ? node_return(walk, native)
								      : node_leave(walk, native);
}

STEP_FUNCTION int node_step_any(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	const struct node_reader *reader = &walk->reader;
	int place = node_locate(walk, native_lookup_addr(native));

	node_read_frame(walk, native);
	// WebAssembly's code is not in the heap.
	if (place != NODE_GENERATED || walk->type == reader->layout.wasm_function_frame ||
	    !node_find_code(walk, native_lookup_addr(native)) ||
	    (reader->kind != reader->layout.regexp_kind &&
	     reader->kind - reader->layout.baseline_kind > 2))
		return node_step_builtin(walk, native, place);
	walk->callee_is_stub = false;
	if (reader->kind == reader->layout.regexp_kind)
		return node_step_regexp(walk, native);
	return node_is_optimized(reader) ? node_step_optimized(walk, native)
					 : node_step_baseline(walk, native);
}

// Appends the frame at native_lookup_addr(), and moves on to its caller.
STEP_INLINE int node_step(struct node_walk *walk, struct native_walk *native,
			  __u64 frames[MAX_USER_FRAMES], __u32 *frame_count)
{
	walk->count = 0;
	walk->has_left = walk->has_new_code = false;
	int result = node_step_any(walk, native);
	__u64 depth = *frame_count;

	native->tentative_bytes = 0;
	OPAQUE(depth);
	if (depth > MAX_USER_FRAMES - NODE_MAX_WORDS)
		return END_DEPTH_LIMIT;
	__builtin_memcpy(frames + depth, walk->frames, sizeof(walk->frames));
	*frame_count = depth + walk->count;
	return result;
}
