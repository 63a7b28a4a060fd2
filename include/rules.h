// What user space installs so that the kernel can walk stacks.
//
//   pid -> process table -> mapping -> (module, page) -> run of rows -> rule
//
// Tables, rows and rules lie in arrays that user space maps and writes. None changes while
// something links to it.
#pragma once

#include "include/frame.h"
#include "include/registers.h"

// A process's table is a header and then its executable mappings, sorted by address.
struct table_header {
	__u64 exec_id;
	__u64 exec_vm; // pages of code that the process had; any other number makes the table stale
	__u32 generation;
	__u16 mapping_count;
	__u8 is_partial; // it lists only the mappings that samples have needed
	__u8 is_stepped; // a frame without a sure rule may be for its language runtime
};

struct table_mapping {
	__u64 start;
	__u64 end;
	__u64 first_frame; // the frame of the address `start`
};

union table_slot {
	struct table_header header;
	struct table_mapping mapping;
};

#define MAX_TABLE_MAPPINGS 4095

#define RULE_PAGE_SHIFT 16
#define RULE_PAGE_BYTES (1U << RULE_PAGE_SHIFT)

// The key of the page that holds a FRAME_FILE.
static inline __u64 frame_page(__u64 frame)
{
	return frame >> RULE_PAGE_SHIFT;
}

// Applies from its offset in the page up to the next row's. A page's first row is at offset 0.
struct row {
	__u16 offset;
	__u16 rule_id;
};

#define ROWS_PER_BLOCK 16

struct row_block {
	struct row rows[ROWS_PER_BLOCK];
};

// Read in one load, so that it is never seen half written.
struct page_rows {
	__u32 first_block;
	__u32 row_count;
} __attribute__((aligned(8)));

enum rule_kind {
	RULE_COPY,	    // too rich for the kernel: copy the stack from its leaf
	RULE_STOP,	    // the stack ends here, for the reason in `base`
	RULE_FRAME_POINTER, // there is no rule: try the frame pointer
	RULE_OFFSET,	    // CFA = base + cfa_offset
	RULE_DEREF,	    // CFA = *(base + cfa_offset) + addend
	RULE_PLT,	    // as RULE_OFFSET, and 8 more if pc % 16 >= addend
	RULE_SIGNAL,	    // the interrupted registers are in the signal frame at sp
	RULE_GOROUTINE,	    // CFA = the goroutine's stack top - *(sp + cfa_offset) + addend
	RULE_DEREF_TWICE,   // CFA = **(base + cfa_offset) + addend
};

// While Go calls C, a callback can move the goroutine's stack, so Go keeps no pointer into it. The
// system stack holds the call's distance from the top of that stack (its depth), and in the next
// slot the goroutine.
#ifdef SONDE_X86_64
#define GOROUTINE_SLOT_FROM_DEPTH 8
#else
#define GOROUTINE_SLOT_FROM_DEPTH (-8)
#endif
#define GOROUTINE_STACK_TOP_OFFSET 8 // of stack.hi in runtime.g

enum rule_flag {
	// Code that is returned to without having made a call, such as a signal trampoline. Its
	// frame is the return address itself, not the byte before.
	RULE_ENTERED_BY_RETURN = 1 << 0,
	// The caller's frame may be on another stack.
	RULE_SWITCHES_STACK = 1 << 1,
	// `ra_slot` is the number of the register that holds the return address.
	RULE_RA_IN_REGISTER = 1 << 2,
	// `fp_slot` and `aux_slot` count from the frame pointer, not from the CFA.
	RULE_SLOTS_FROM_FP = 1 << 3,
	// The caller did not make a call: it was interrupted at exactly that address.
	RULE_CALLER_INTERRUPTED = 1 << 4,
	// Just after clone. If that returned 0, this is the new thread, which has no caller.
	RULE_ENDS_IN_CHILD = 1 << 5,
	// Derived from a language runtime's own code, which may be entered in ways that it misses.
	RULE_IS_TENTATIVE = 1 << 6,
};

// In place of a slot.
#define SLOT_UNCHANGED (-0x7fffffff)
#define SLOT_UNKNOWN (-0x7ffffffe)

// A short rule: how to get from a frame to its caller. The CFA is the caller's stack pointer, and a
// slot is the offset from it at which a register was saved.
struct rule {
	__u8 kind;
	__u8 base;
	__u16 flags;
	__s32 cfa_offset;
	__s32 addend;
	__s32 ra_slot;
	__s32 fp_slot;
	__s32 aux_slot;
	__u64 changed; // a REGISTER_BIT for each other register that differs in the caller
};

_Static_assert(sizeof(struct rule) % 8 == 0, "the kernel pads the items of an array to 8 bytes");

// `rule` is null for generated code.
static inline int rule_is_unsure(const struct rule *rule)
{
	return !rule || rule->kind == RULE_FRAME_POINTER || (rule->flags & RULE_IS_TENTATIVE);
}

// Rule 0 is all zeros, so RULE_COPY. When the array is full, user space removes every page and
// starts it over: see tables_remove_pages().
#define MAX_RULES 16384
