// Registers and signal frames on x86-64.
#pragma once

#include "bpf/state.h"

// The layout that ptrace and perf have fixed for good.
struct saved_registers {
	__u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	__u64 syscall_number, rip, cs, flags, rsp, ss;
};

#define USER_64_BIT_CS 0x33
#define SYSCALL_BYTES 2

static __always_inline bool is_user_mode(const struct saved_registers *saved)
{
	return saved->cs & 3;
}

static __always_inline bool is_native_abi(const struct saved_registers *saved)
{
	return (__u16)saved->cs == USER_64_BIT_CS;
}

// Until a system call has its result, the kernel keeps -ENOSYS there.
static __always_inline bool is_in_system_call(const struct saved_registers *saved,
					      const void *address __attribute__((unused)),
					      bool is_blocked __attribute__((unused)))
{
	return (__s64)saved->syscall_number >= 0 && (__s64)saved->rax == -38;
}

static __always_inline __u64 saved_pc(const struct saved_registers *saved)
{
	return saved->rip;
}

static __always_inline __u64 saved_stack_pointer(const struct saved_registers *saved)
{
	return saved->rsp;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

static __always_inline __u64 strip_return_address(__u64 address)
{
	return address;
}

#define COPY_REGISTERS(to, from)                                                                   \
	do {                                                                                       \
		(to)->pc = (from)->rip;                                                            \
		(to)->known = ALL_REGISTERS;                                                       \
		(to)->values[0] = (from)->rax;                                                     \
		(to)->values[1] = (from)->rdx;                                                     \
		(to)->values[2] = (from)->rcx;                                                     \
		(to)->values[3] = (from)->rbx;                                                     \
		(to)->values[4] = (from)->rsi;                                                     \
		(to)->values[5] = (from)->rdi;                                                     \
		(to)->values[6] = (from)->rbp;                                                     \
		(to)->values[7] = (from)->rsp;                                                     \
		(to)->values[8] = (from)->r8;                                                      \
		(to)->values[9] = (from)->r9;                                                      \
		(to)->values[10] = (from)->r10;                                                    \
		(to)->values[11] = (from)->r11;                                                    \
		(to)->values[12] = (from)->r12;                                                    \
		(to)->values[13] = (from)->r13;                                                    \
		(to)->values[14] = (from)->r14;                                                    \
		(to)->values[15] = (from)->r15;                                                    \
	} while (0)

static __always_inline void unpack_registers(struct registers *to,
					     const struct saved_registers *from)
{
	COPY_REGISTERS(to, from);
	// A task in a system call is at that instruction. The next may be another function's.
	if ((__s64)from->syscall_number >= 0 && from->rcx == from->rip)
		to->pc -= SYSCALL_BYTES;
}

// `sp` is the stack pointer after a signal handler has returned.
static __always_inline long read_signal_frame(struct registers *to, __u64 sp)
{
	struct {
		__u64 r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx;
		__u64 rsp, rip;
	} context;

	if (bpf_probe_read_user(&context, sizeof(context), (void *)(sp + SIGNAL_REGISTERS_OFFSET)))
		return -1;
	COPY_REGISTERS(to, &context);
	return 0;
}
