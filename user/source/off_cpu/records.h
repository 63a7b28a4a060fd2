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
	struct throttle throttle;
	__u32 weight; // outside a system call: how many waits this one stands for; 0 if not chosen
	__u16 state;  // enum wait_state
	__u16 is_in_call;
};

#define MAX_SLEEPERS 65536

struct wait_record {
	struct record_header header;
	struct sample_owner owner;
	__u64 wait_id;
	__u64 since_ns;
	// Both are scaled up by the chance that this wait had of being chosen.
	__u64 count;
	__u64 total_ns;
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
