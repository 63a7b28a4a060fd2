// A frame of a stack in one word: its kind in the top four bits, then what that kind needs.
// Code frames hold look-up addresses: a caller's is one less than its return address, which may
// belong to the next line or function.
#pragma once

#include <linux/types.h>

#define MAX_USER_FRAMES 1024
#define MAX_KERNEL_FRAMES 127
#define MAX_INTERPRETED_FRAMES 1024

enum frame_kind {
	FRAME_ANONYMOUS = 0x0,	   // an address in a process
	FRAME_FILE = 0x1,	   // a module's id and an offset in its file
	FRAME_UNMAPPED = 0x2,	   // an address in a process at which no code is known
	FRAME_FIRST_RUNTIME = 0x3, // each language runtime has a kind: see include/runtimes.h
	FRAME_MARKER = 0xe, // only in user space: the address of a name that stands for no code
	FRAME_KERNEL = 0xf, // a kernel address, whose top bits are all ones anyway
};

#define FRAME_KIND_SHIFT 60
#define FRAME_VALUE_MASK ((1ULL << FRAME_KIND_SHIFT) - 1)
#define FRAME_OFFSET_BITS 36
#define MAX_FILE_OFFSET ((1ULL << FRAME_OFFSET_BITS) - 1)
#define MAX_MODULE_ID ((1U << (FRAME_KIND_SHIFT - FRAME_OFFSET_BITS)) - 1)

static inline __u32 frame_kind(__u64 frame)
{
	return frame >> FRAME_KIND_SHIFT;
}

static inline __u64 file_frame(__u32 module_id, __u64 file_offset)
{
	return (__u64)FRAME_FILE << FRAME_KIND_SHIFT | (__u64)module_id << FRAME_OFFSET_BITS |
	       file_offset;
}

static inline __u64 unmapped_frame(__u64 process_addr)
{
	return (__u64)FRAME_UNMAPPED << FRAME_KIND_SHIFT | (process_addr & FRAME_VALUE_MASK);
}

static inline __u32 frame_module_id(__u64 frame)
{
	return (frame >> FRAME_OFFSET_BITS) & MAX_MODULE_ID;
}

static inline __u64 frame_file_offset(__u64 frame)
{
	return frame & MAX_FILE_OFFSET;
}

// Why a stack ends where it does. All but the first two are truncations.
enum stack_end {
	END_COMPLETE,
	END_NO_USER_STACK,	// a kernel thread, or a task inside exec or exit
	END_DEPTH_LIMIT,	// more frames than a stack holds
	END_NO_UNWIND_INFO,	// no rule, and no frame pointer to follow
	END_NO_PROGRESS,	// the next frame is not above this one
	END_BAD_RETURN_ADDRESS, // it points at no code
	END_UNREADABLE_STACK,	// unmapped or swapped out
	END_UNSUPPORTED_RULE,	// it needs a register or an operation that is not at hand
	END_UNSUPPORTED_ABI,	// a 32-bit task, where it cannot be walked
	END_OUTSIDE_COPY,	// the stack goes on beyond the bytes that were copied
	END_COPY_BUDGET,	// no room to copy the stack, or to keep the copy until its turn
	END_TIME_BUDGET,	// this CPU has spent its share of time on sampling
	END_UNKNOWN_MAPPING,	// what the process had mapped there is not known
	END_STALE_MAPPING,	// walked with the rules of a file that had just been replaced
	END_UNREADABLE_FILE,	// the file that holds the rule is gone or damaged
	END_FRAME_POINTERS,	// the chain of frame pointers broke off
	END_MEMORY_BUDGET,	// the window had no room for another stack
	END_MOVED_ON,		// a thread that had waited left before its stack was taken
	END_NO_SCRIPT_FRAMES,	// an interpreter ran, and the frames of its script are missing
	END_UNMOUNTED_FRAMES,	// a virtual thread's older frames are not on the stack
	END_PROCESS_ENDED,	// before its language runtime's frames could be read
	END_RETURN_PROBE,	// a tracer has replaced the return address
	END_COUNT
};
