// The step from a frame in HotSpot's code cache to its caller. The kernel takes it on a live stack
// (bpf/runtime/jvm.h), and a worker on a copy (runtime/jvm/serve.c).
//
// A compiled frame has a fixed size, which its blob gives. An interpreted frame keeps a frame
// pointer, with its method and its caller's stack pointer just below. Stubs are of many kinds.
#pragma once

#include "include/registers.h"

#ifdef SONDE_ARM64
#include "runtime/jvm/code_arm64.h"
#else
#include "runtime/jvm/code_x86_64.h"
#endif

#define JVM_MAX_COPY_STUB_BYTES 32
#define JVM_MAX_STACK_ARGUMENT_PAIRS 32

// Leaves code that has built no frame, or only made room for arguments. `reach` is how much room
// that can be.
STEP_FUNCTION int jvm_leave_unbuilt(struct jvm_walk *walk, struct native_walk *native, __u64 reach)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__u64 return_addr = jvm_pending_return(walk, native);
	__u64 sender_sp = vm_register(native, walk->reader.layout.sender_sp_register);
	__u64 sp = native->registers.values[REGISTER_SP];

	if (!jvm_returns_to_code(walk, native, return_addr))
		return END_NO_UNWIND_INFO;
	if (sender_sp - sp >= reach)
		sender_sp = sp +
			    (jvm_return_of_leaf(native) == return_addr ? JVM_CALL_PUSHES_BYTES : 0);
	return vm_enter_caller(native, return_addr, sender_sp, vm_register(native, REGISTER_FP));
}

// The bytecode pointer is an index in Java 8 while the collector runs.
STEP_FUNCTION int jvm_add_interpreted(struct jvm_walk *walk, __u64 method_addr, __u64 live_pointer,
				      __u64 saved_pointer)
{
	if (!walk)
		return 0;
	struct jvm_reader *reader = &walk->reader;

	if (!jvm_identify_method(reader, method_addr)) {
		walk->frames[0] = jvm_frame(VM_UNKNOWN, 0);
		return 0;
	}
	__u64 index = live_pointer - reader->bytecodes;

	if (index >= reader->bytecode_count)
		index = saved_pointer - (saved_pointer > VM_NO_BYTECODE ? reader->bytecodes : 0);
	walk->frames[0] = jvm_frame(VM_ADDRESS, method_addr);
	walk->frames[1] =
		jvm_bytecode_frame(reader, index < reader->bytecode_count ? index : VM_NO_BYTECODE);
	return 0;
}

// For a frame that was interrupted while it was being built or removed. Returns -1 for any other.
STEP_FUNCTION int jvm_step_between_methods(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	const struct jvm_layout *layout = &walk->reader.layout;
	bool is_at_entry = jvm_is_in(layout, layout->method_entries, native->registers.pc);
	struct jvm_caller caller = { 0 };

	if (!is_at_entry && !jvm_is_in(layout, layout->returns, native->registers.pc))
		return -1;
	if (jvm_has_returned(walk, native, &caller)) {
		return caller.pc ? vm_enter_caller(native, caller.pc, caller.sp,
						   vm_register(native, REGISTER_FP))
				 : END_NO_UNWIND_INFO;
	}
	if (!is_at_entry || !jvm_is_entering(walk, native))
		return -1;
	jvm_add_interpreted(walk, vm_register(native, JVM_REGISTER_METHOD), 0, 0);
	return jvm_leave_unbuilt(walk, native, MAX_GUESSED_FRAME_BYTES);
}

STEP_FUNCTION int jvm_step_interpreted(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	const struct jvm_layout *layout = &walk->reader.layout;
	int result = native->pc_is_return ? -1 : jvm_step_between_methods(walk, native);

	if (result >= 0)
		return result;
	__u64 fp = vm_register(native, REGISTER_FP);
	__u64 built_bytes = fp - native->registers.values[REGISTER_SP];
	__u64 *slots = walk->slots;

	if (fp % sizeof(fp) || built_bytes >= MAX_GUESSED_FRAME_BYTES)
		return END_NO_UNWIND_INFO;
	result = vm_read_stack(native, &slots[0], fp - layout->bytecode_slot * sizeof(fp))
			 ?: vm_read_stack(native, &slots[1], fp - JVM_METHOD_SLOT * sizeof(fp))
			 ?: vm_read_stack(native, &slots[2], fp - JVM_SENDER_SP_SLOT * sizeof(fp))
			 ?: vm_read_stack(native, &slots[3], fp)
			 ?: vm_read_stack(native, &slots[4], fp + sizeof(fp));
	if (result)
		return result;
	// The slots that are yet to be pushed are still in their registers.
	if (!native->pc_is_return && built_bytes < layout->bytecode_slot * sizeof(fp)) {
		slots[0] = 0;
		slots[1] = vm_register(native, JVM_REGISTER_METHOD);
		if (!built_bytes)
			slots[2] = vm_register(native, layout->sender_sp_register);
	}
	jvm_add_interpreted(walk, slots[1],
			    native->pc_is_return ? 0 : vm_register(native, JVM_REGISTER_BYTECODE),
			    slots[0]);
	// An interpreted caller needs no stack pointer, and on arm64 its own may lie below this
	// frame.
	if (jvm_is_in(layout, layout->interpreter, slots[4] & native->address_mask))
		slots[2] = fp + JVM_LINK_BYTES;
	if (slots[2] - fp - 1 >= MAX_GUESSED_FRAME_BYTES)
		return END_NO_PROGRESS;
	if (!jvm_returns_to_code(walk, native, slots[4]))
		return END_BAD_RETURN_ADDRESS;
	return vm_enter_caller(native, slots[4], slots[2], slots[3]);
}

// The blob has been found.
STEP_FUNCTION int jvm_step_compiled(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	struct jvm_reader *reader = &walk->reader;
	const struct jvm_layout *layout = &reader->layout;
	__u64 pc = native->registers.pc;

	// A deoptimized frame returns to a handler, and keeps the address that it would have had.
	if (native->pc_is_return && (pc == jvm_get_place(reader, layout->deopt_handlers[0]) ||
				     pc == jvm_get_place(reader, layout->deopt_handlers[1]))) {
		native_read_word(native, &walk->slots[0],
				 native->registers.values[REGISTER_SP] +
					 jvm_get(reader, layout->original_pc_slot));
		if (walk->slots[0] - reader->blob < (__u64)jvm_get(reader, layout->blob_size))
			pc = walk->slots[0];
	}
	walk->frames[0] =
		jvm_frame(VM_CODE, (__u64)jvm_get(reader, layout->compile_id) << VM_PLACE_BITS |
					   (pc - native->pc_is_return - layout->code_start));
	walk->shape = (struct jvm_shape){
		.bytes = jvm_frame_bytes(reader),
		.has_saved_fp = true,
		.has_saved_return = true,
	};
	// The intrinsics of method handles only jump on.
	if (walk->shape.bytes < JVM_LINK_BYTES)
		return native->pc_is_return ? END_NO_UNWIND_INFO
					    : jvm_leave_unbuilt(walk, native, 0);
	if (walk->callee_is_java)
		return jvm_leave(walk, native, walk->shape.bytes);
	jvm_read_code(walk, pc);
	jvm_examine_code(walk, !native->pc_is_return,
			 (__s64)(jvm_get_place(reader, layout->code) +
				 jvm_get(reader, layout->frame_complete) - pc));
	if (walk->shape.pushed_bytes > 0 &&
	    jvm_leave(walk, native, walk->shape.bytes + walk->shape.pushed_bytes) == STEP_ON)
		return STEP_ON;
	return jvm_leave(walk, native, walk->shape.bytes);
}

// A virtual thread's frames come back from the heap a few at a time, and the oldest of those
// returns to a barrier. Above it lie its arguments, a ContinuationEntry, and the link to the
// carrier's frames. Neither of the first two holds an address of code.
STEP_FUNCTION int jvm_step_over_barrier(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__s64 bytes = walk->reader.layout.continuation_entry_bytes + JVM_LINK_BYTES +
		      (__s64)(native->registers.values[REGISTER_SP] % JVM_LINK_BYTES);

	walk->frames[0] = jvm_unmounted_frame();
	walk->shape = (struct jvm_shape){ .has_saved_fp = true, .has_saved_return = true };
	for (int i = 0; i < JVM_MAX_STACK_ARGUMENT_PAIRS; i++, bytes += JVM_LINK_BYTES) {
		if (jvm_leave(walk, native, bytes) == STEP_ON)
			return STEP_ON;
	}
	return END_NO_UNWIND_INFO;
}

// Leaves a stub that native code has called, and that keeps a frame pointer.
STEP_FUNCTION int jvm_leave_for_native(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__u64 fp = vm_register(native, REGISTER_FP);

	if (fp - native->registers.values[REGISTER_SP] >= MAX_GUESSED_FRAME_BYTES)
		return END_NO_UNWIND_INFO;
	return vm_read_stack(native, &walk->slots[0], fp)
		       ?: vm_read_stack(native, &walk->slots[1], fp + sizeof(fp))
		       ?: vm_enter_caller(native, walk->slots[1], fp + JVM_LINK_BYTES,
					   walk->slots[0]);
}

#define JVM_NAME(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

// The blob has been found. The start of its name says what kind of stub it holds.
STEP_FUNCTION int jvm_step_stub(struct jvm_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	struct jvm_reader *reader = &walk->reader;
	const struct jvm_layout *layout = &reader->layout;
	__u64 pc = native->registers.pc;
	__u32 name = 0;

	walk->frames[0] =
		jvm_frame(VM_STUB, (native_lookup_addr(native) - reader->blob) << VM_PLACE_BITS |
					   (reader->blob - layout->code_start));
	if (native->pc_is_return ? pc - layout->code_start == layout->call_stub_return
				 : jvm_is_in(layout, layout->call_stub, pc))
		return jvm_leave_for_native(walk, native);
	jvm_read(reader, &name, sizeof(name), jvm_get(reader, layout->blob_name));
	// An upcall comes from a foreign function.
	if ((name | 0x20) == JVM_NAME('u', 'p', 'c', 'a'))
		return jvm_leave_for_native(walk, native);
	if (native->pc_is_return) {
		jvm_read_code(walk, pc);
		if (walk->callee_is_java && jvm_is_return_barrier(walk))
			return jvm_step_over_barrier(walk, native);
		walk->shape = (struct jvm_shape){ .has_saved_fp = true, .has_saved_return = true };
		if (jvm_get(reader, layout->frame_words) > 1 &&
		    jvm_leave(walk, native, jvm_frame_bytes(reader)) == STEP_ON)
			return STEP_ON;
		return jvm_leave_stub(walk, native);
	}
	switch (name) {
	case JVM_NAME('v', 't', 'a', 'b'): // "vtable chunks"
	case JVM_NAME('I', 'n', 'l', 'i'): // "InlineCacheBuffer"
	case JVM_NAME('M', 'e', 't', 'h'): // "MethodHandles adapters"
		return jvm_leave_unbuilt(walk, native, 0);
	case JVM_NAME('I', '2', 'C', '/'): // "I2C/C2I adapters"
		jvm_read_code(walk, pc);
		return jvm_leave_unbuilt(
			walk, native,
			jvm_will_set_sender_sp(
				walk, reader->blob + jvm_get(reader, layout->blob_size) - pc)
				? 0
				: JVM_MAX_STUB_FRAME_BYTES);
	case JVM_NAME('f', 'l', 'u', 's'): // "flush_icache_stub"
	case JVM_NAME('j', 'n', 'i', '_'): // "jni_fast_GetIntField"
		return vm_enter_caller(native, jvm_return_of_leaf(native),
				       native->registers.values[REGISTER_SP] +
					       JVM_CALL_PUSHES_BYTES,
				       vm_register(native, REGISTER_FP));
	default:
		break;
	}
	// The JVM's own code calls some of those that copy memory.
	if (vm_register(native, REGISTER_FP) - native->registers.values[REGISTER_SP] <=
		    JVM_MAX_COPY_STUB_BYTES &&
	    !jvm_returns_to_code(walk, native, jvm_return_by_fp(native)) &&
	    !jvm_returns_to_code(walk, native, jvm_return_of_leaf(native)) &&
	    jvm_return_by_fp(native) != ~0ULL)
		return jvm_leave_for_native(walk, native);
	return jvm_leave_stub(walk, native);
}

// Appends the frame at native_lookup_addr(), which is in the code cache, and moves on to its
// caller.
STEP_INLINE int jvm_step(struct jvm_walk *walk, struct native_walk *native,
			 __u64 frames[MAX_USER_FRAMES], __u32 *frame_count)
{
	const struct jvm_layout *layout = &walk->reader.layout;
	__u64 address = native_lookup_addr(native);
	bool is_java = true;
	int result;

	walk->frames[0] = walk->frames[1] = 0;
	walk->callee_is_java &= native->pc_is_return;
	if (jvm_is_in(layout, layout->interpreter, address)) {
		result = jvm_step_interpreted(walk, native);
	} else if (!jvm_find_blob(&walk->reader, address)) {
		result = END_BAD_RETURN_ADDRESS;
	} else if (jvm_blob_is_nmethod(&walk->reader)) {
		result = jvm_step_compiled(walk, native);
	} else {
		result = jvm_step_stub(walk, native);
		is_java = false;
	}
	walk->callee_is_java = is_java;

	__u64 depth = *frame_count;

	OPAQUE(depth);
	if (depth > MAX_USER_FRAMES - 2)
		return END_DEPTH_LIMIT;
	// A stack has at least its leaf.
	if (!depth && result != STEP_ON && !walk->frames[0])
		walk->frames[0] = jvm_frame(VM_UNKNOWN, 0);
	frames[depth] = walk->frames[0];
	frames[depth + 1] = walk->frames[1];
	*frame_count = depth + (walk->frames[0] != 0) + (walk->frames[1] != 0);
	return result;
}
