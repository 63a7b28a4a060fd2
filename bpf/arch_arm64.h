// Saved registers on arm64.
#pragma once

#include "bpf/state.h"

// The layout that ptrace and perf have fixed for good.
struct saved_registers {
	__u64 values[REGISTER_COUNT]; // x0 to x30, and sp
	__u64 pc;
	__u64 state;
};

#define STATE_LEVEL 0xf
#define STATE_32_BIT 0x10

static __always_inline bool is_user_mode(const struct saved_registers *saved)
{
	return !(saved->state & STATE_LEVEL);
}

static __always_inline bool can_be_walked(const struct saved_registers *saved)
{
	return !(saved->state & STATE_32_BIT);
}

// Until a system call has its result, x0 is still its first argument. Some calls also return that
// argument, but on its way out a task is preempted far more often than it blocks. `address` is
// where the registers were saved, which is followed by these two fields.
static __always_inline bool is_in_system_call(const struct saved_registers *saved,
					      const void *address, bool is_blocked)
{
	struct {
		__u64 first_argument;
		__s32 number;
	} call;

	return is_blocked &&
	       !bpf_probe_read_kernel(&call, sizeof(call), address + sizeof(*saved)) &&
	       call.number >= 0 && call.first_argument == saved->values[0];
}

static __noinline __attribute__((unused)) void read_system_call(struct system_call *call,
								const void *address)
{
	struct {
		__u64 state;
		__u64 first_argument;
		__s32 number;
	} after;

	bpf_probe_read_kernel(call->arguments, sizeof(call->arguments), address);
	bpf_probe_read_kernel(&after, sizeof(after),
			      address + offsetof(struct saved_registers, state));
	call->result = call->arguments[0];
	call->arguments[0] = after.first_argument;
	call->number = after.number;
	call->is_native = !(after.state & STATE_32_BIT);
}

static __always_inline __s32 system_call_number(const void *address)
{
	__s32 number;

	bpf_probe_read_kernel(&number, sizeof(number),
			      address + sizeof(struct saved_registers) + sizeof(__u64));
	return number;
}

// In a probe at a function's entry, and at its return.
#define FUNCTION_ARGUMENTS(saved)                                                                  \
	{                                                                                          \
		(saved)->values[0], (saved)->values[1], (saved)->values[2], (saved)->values[3]     \
	}
#define FUNCTION_RESULT(saved) ((saved)->values[0])
// What a return adds to the stack pointer.
#define RETURN_POPS_BYTES 0
// A uretprobe's trampoline is a breakpoint.
#define TRAMPOLINE_BYTES_TO_KERNEL 0
#define TRAMPOLINE_PUSHES_BYTES 0

static __always_inline bool may_be_leaving_trampoline(const struct registers *registers
						      __attribute__((unused)))
{
	return false;
}

static __always_inline __u64 saved_pc(const struct saved_registers *saved)
{
	return saved->pc;
}

static __always_inline __u64 saved_stack_pointer(const struct saved_registers *saved)
{
	return saved->values[REGISTER_SP];
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

static __always_inline void unpack_registers(struct registers *to,
					     const struct saved_registers *from)
{
	__builtin_memcpy(to->values, from->values, sizeof(to->values));
	to->pc = from->pc;
	to->known = ALL_REGISTERS;
	to->excess_bits = 0;
}

static __always_inline void leave_32_bit_system_call(struct registers *registers
						     __attribute__((unused)))
{
}
