// What the kernel says of the time that threads spend off the CPU.
//
// A wait and its user stack are sent apart, under one wait id. How long a wait lasts is known only
// at its end, when the thread's memory is out of reach. But the user stack stays as it is until
// the system call returns, so it is walked then, and only for the waits that were chosen. A wait
// outside a system call has its stack walked first.
#pragma once

#include "include/sample.h"

enum wait_state {
	WAIT_BLOCKED,
	WAIT_PREEMPTED,
};

// Chooses among events, the more thinly the more it has chosen lately.
struct throttle {
	__u32 epoch;
	__u32 chosen; // in that epoch
};

// How a blocked wait ended. All zeros until it has.
struct waking {
	__u64 time_ns;
	__u64 stack_id; // of the waker's stack, if that is sent; unlike a wait's id it is even
	char name[TASK_NAME_BYTES]; // of the thread that ended it; empty if an interrupt did
};

// What a thread was doing as it waited.
struct wait_context {
	__s32 call;	  // the number of its system call, or one of the three below
	__u32 filesystem; // the magic number of the file whose descriptor is the first argument
	__u16 file_mode;
	__u16 waits_for_io;
};

#define IN_NO_CALL (-1) // as in a page fault
#define IN_32_BIT_CALL (-2)
#define IN_KERNEL (-3) // it has no user stack, or is stopped

// The value of the map of threads, whose key is the kernel's own id.
struct sleeper {
	__u64 since_ns; // 0 while it runs
	__u64 wait_id;	// of this wait; 0 if it has no user stack
	// The id of the sent waits that need the stack of the current system call, or 0.
	__u64 pending_id;
	__u64 call_site; // of that call: a hash of the user registers
	__u64 exec_count;
	// The short waits are laid end to end and cut into periods. One random point of each
	// period chooses the wait that it falls in.
	__u64 until_point_ns;
	__u64 after_point_ns;
	__u64 announced_exec_vm;
	__u64 listed_id; // of the last wait that was listed for being long
	struct waking waking;
	struct throttle throttle;
	__u32 weight; // outside a system call: how many waits this one stands for; 0 if not chosen
	__u16 state;  // enum wait_state
	__u8 is_in_call;
	__u8 is_stopped;
};

#define MAX_SLEEPERS 65536

struct wait_record {
	struct record_header header;
	struct sample_owner owner;
	__u64 wait_id;
	__u64 since_ns;
	__u64 until_ns;
	struct waking waking;
	struct wait_context context;
	__u32 goes_on; // it had not ended by then
	// Both are scaled up by the chance that this wait had of being chosen.
	__u64 count;
	__u64 total_ns;
	__u64 runnable_ns; // the part of that after it was woken; user space sets it
	__u32 state;
	__u32 kernel_frame_count;
	// Return addresses, from the leaf. In the ring, only those in use are sent.
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
};

// What a listing of the threads gives for one that has not woken, at a capture's start or end.
struct sleeper_record {
	struct wait_record wait; // its count is 0 if only its stack is still to be sent
	__u32 key;
	__u16 lacks_stack; // no record of the ring has the stack of this wait
	__u16 end;	   // enum stack_end; END_COMPLETE if there is a stack to walk
	struct registers registers;
	__u64 exec_vm;
	__u64 mount_namespace;
	__u64 thread_pointer;
};
