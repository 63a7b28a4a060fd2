// The state of a walk through V8's frames, and the moves that all kinds of frame are made of.
#pragma once

#include "runtime/node/objects.h"
#include "runtime/vm/walk.h"

// Every frame keeps a frame pointer. These slots are so many bytes below it.
#define NODE_MARKER_SLOT 8 // twice the frame's type, or else a pointer to a function's context
#define NODE_FUNCTION_SLOT 16
#define NODE_BYTECODE_SLOT 32
#define NODE_OFFSET_SLOT 40 // from the pointer to the bytecode
#define NODE_LINK_BYTES 16  // the caller's frame pointer, and the return address

#define NODE_NO_TYPE 63
#define NODE_MAX_WORDS 4 // that one step adds
#define NODE_PROLOGUE_BYTES 128

enum node_place {
	NODE_NOWHERE,
	NODE_IN_FILE,
	NODE_GENERATED
};

struct node_walk {
	struct node_reader reader;
	bool is_late;	     // the stack is a copy, so what it points at may have moved or died
	bool callee_is_stub; // and so may be the handler of a bytecode
	bool callee_built_nothing; // by its rule
	bool has_left;		   // the last step went out of V8's frames
	bool has_new_code;	   // the last step met code that no hint knew of

	// Of the frame at the frame pointer. A slot that has not been pushed is 0.
	__u64 type; // or NODE_NO_TYPE
	__u64 marker;
	__u64 function;
	__u64 bytecode;
	__u64 offset;
	__u64 link[2];

	// Of code that has no frame: its return address, and how much it has on the stack.
	__u64 return_addr;
	__u64 pushed_bytes;

	__u64 count;
	__u64 frames[NODE_MAX_WORDS]; // what the last step found
	__u64 native_frame;	      // see node_locate()
	union {
		__u8 bytes[NODE_PROLOGUE_BYTES];
		__u32 words[NODE_PROLOGUE_BYTES / 4];
	} code;
};

// The includer defines these two. The first returns an enum node_place, and sets the walk's
// `native_frame` to the frame of that address. The second is node_search_code(), or remembers what
// that has found.
STEP_INLINE int node_locate(struct node_walk *walk, __u64 address);
STEP_INLINE int node_find_code(struct node_walk *walk, __u64 address);

STEP_INLINE void node_add(struct node_walk *walk, __u64 frame)
{
	__u64 count = walk->count;

	OPAQUE(count);
	walk->frames[count % NODE_MAX_WORDS] = frame;
	walk->count = count + 1;
}

STEP_INLINE void node_add_site(struct node_walk *walk, struct vm_site site)
{
	node_add(walk, site.address);
	node_add(walk, site.frame);
}

STEP_INLINE void node_add_mark(struct node_walk *walk, enum node_mark mark, __u64 address)
{
	node_add(walk, node_frame(VM_MARK, (__u64)mark << VM_ADDRESS_BITS |
						   vm_low_bits(address, VM_ADDRESS_BITS)));
}

STEP_INLINE bool node_is_of(const struct node_walk *walk, __u64 types)
{
	return types >> walk->type % 64 & 1;
}

STEP_INLINE void node_read_slot(struct native_walk *native, __u64 *word, __u64 below)
{
	__u64 fp = native->registers.values[REGISTER_FP];

	*word = 0;
	if (fp - native->registers.values[REGISTER_SP] - below < MAX_GUESSED_FRAME_BYTES)
		vm_read_stack(native, word, fp - below);
}

// Only a frame that runs a builtin can be the interpreter's. Slots are read from the lowest up,
// since a read also fetches what lies above.
STEP_FUNCTION int node_read_frame(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return 0;
	native->registers.values[REGISTER_FP] = vm_register(native, REGISTER_FP);
	node_read_slot(native, &walk->offset, NODE_OFFSET_SLOT);
	node_read_slot(native, &walk->bytecode, NODE_BYTECODE_SLOT);
	node_read_slot(native, &walk->function, NODE_FUNCTION_SLOT);
	node_read_slot(native, &walk->marker, NODE_MARKER_SLOT);
	walk->type = walk->marker && walk->marker % 2 == 0 && walk->marker / 2 < NODE_NO_TYPE
			     ? walk->marker / 2
			     : NODE_NO_TYPE;
	if (!node_is_pointer(walk->marker))
		walk->function = 0;
	return 0;
}

// Leaves the frame at the frame pointer.
STEP_FUNCTION int node_leave(struct node_walk *walk, struct native_walk *native)
{
	if (!walk || !native)
		return END_NO_UNWIND_INFO;
	__u64 fp = native->registers.values[REGISTER_FP];
	__u64 sp = native->registers.values[REGISTER_SP];

	if (native->guessed && fp && fp < sp)
		return END_NO_PROGRESS;
	if (fp % sizeof(fp) || fp - sp >= MAX_GUESSED_FRAME_BYTES)
		return END_NO_UNWIND_INFO;
	int failure = vm_read_stack(native, &walk->link[0], fp)
			      ?: vm_read_stack(native, &walk->link[1], fp + sizeof(fp));

	if (failure)
		return failure;
	vm_enter_caller(native, walk->link[1], fp + NODE_LINK_BYTES, walk->link[0]);
	native->guessed = walk->has_left;
	walk->callee_built_nothing = false;
	return STEP_ON;
}

// Leaves code that has no frame. The registers keep their values, which may tell more.
STEP_INLINE int node_return(const struct node_walk *walk, struct native_walk *native)
{
	return native_enter_caller(native, walk->return_addr,
				   native->registers.values[REGISTER_SP] + walk->pushed_bytes, 0);
}
