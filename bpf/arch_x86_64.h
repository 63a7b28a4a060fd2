// Saved registers on x86-64.
#pragma once

#include "bpf/state.h"

// The layout that ptrace and perf have fixed for good.
struct saved_registers {
	__u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	__u64 syscall_number, rip, cs, flags, rsp, ss;
};

#define USER_32_BIT_CS 0x23
#define USER_64_BIT_CS 0x33
#define SYSCALL_BYTES 2

static __always_inline bool is_user_mode(const struct saved_registers *saved)
{
	return saved->cs & 3;
}

static __always_inline bool can_be_walked(const struct saved_registers *saved)
{
	return (__u16)saved->cs == USER_64_BIT_CS || (__u16)saved->cs == USER_32_BIT_CS;
}

// Until a system call has its result, the kernel keeps -ENOSYS there.
static __always_inline bool is_in_system_call(const struct saved_registers *saved,
					      const void *address __attribute__((unused)),
					      bool is_blocked __attribute__((unused)))
{
	return (__s64)saved->syscall_number >= 0 && (__s64)saved->rax == -38;
}

// `address` is where the kernel saved the registers.
static __noinline __attribute__((unused)) void read_system_call(struct system_call *call,
								const void *address)
{
	struct {
		__u64 r10, r9, r8, rax, rcx, rdx, rsi, rdi, number, rip, cs;
	} saved;

	bpf_probe_read_kernel(&saved, sizeof(saved),
			      address + offsetof(struct saved_registers, r10));
	*call = (struct system_call){ (__s32)saved.number,
				      { saved.rdi, saved.rsi, saved.rdx, saved.r10 },
				      saved.rax,
				      (__u16)saved.cs == USER_64_BIT_CS };
}

static __always_inline __s32 system_call_number(const void *address)
{
	__s32 number;

	bpf_probe_read_kernel(&number, sizeof(number),
			      address + offsetof(struct saved_registers, syscall_number));
	return number;
}

// In a probe at a function's entry, and at its return.
#define FUNCTION_ARGUMENTS(saved)                                                                  \
	{                                                                                          \
		(saved)->rdi, (saved)->rsi, (saved)->rdx, (saved)->rcx                             \
	}
#define FUNCTION_RESULT(saved) ((saved)->rax)
// What a return adds to the stack pointer.
#define RETURN_POPS_BYTES 8
// A uretprobe's trampoline is a breakpoint, or since Linux 6.11 three pushes and a system call.
#define TRAMPOLINE_BYTES_TO_KERNEL 13
#define TRAMPOLINE_PUSHES_BYTES 24

// Near the end of that system call, the pc is the caller's while the stack pointer is again below
// the three pushes. Other code could have those words on top, so this is only a suspicion.
static __always_inline bool may_be_leaving_trampoline(const struct registers *registers)
{
	__u64 r11_rcx_rax[3];

	return !bpf_probe_read_user(r11_rcx_rax, sizeof(r11_rcx_rax),
				    (void *)registers->values[REGISTER_SP]) &&
	       r11_rcx_rax[0] == registers->values[11] && r11_rcx_rax[1] == registers->values[2] &&
	       r11_rcx_rax[2] == registers->values[0];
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
	// A 32-bit thread has it in gs.
	return BPF_CORE_READ(task, thread.fsbase) ?: BPF_CORE_READ(task, thread.gsbase);
}

static __always_inline void unpack_registers(struct registers *to,
					     const struct saved_registers *from)
{
	// The sixteenth word is not the stack pointer, which is set afterwards.
	static const __u8 order[] = {
		15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, REGISTER_SP
	};

	registers_set_all(to, from->rip, (const __u64 *)from, order);
	to->values[REGISTER_SP] = from->rsp;
	to->excess_bits = (__u16)from->cs == USER_32_BIT_CS ? EXCESS_OF_32_BITS : 0;
	// A task in a system call is at that instruction. The next may be another function's.
	if ((__s64)from->syscall_number >= 0 && from->rcx == from->rip)
		to->pc -= SYSCALL_BYTES;
}

// A 32-bit process makes its system calls in a vDSO of its own, whose tables sonde does not have.
// There it resumes at: pop %ebp; pop %edx; pop %ecx; ret. This takes it on to the caller.
static __always_inline void leave_32_bit_system_call(struct registers *registers)
{
	__u32 words[4];

	if (!registers->excess_bits ||
	    bpf_probe_read_user(words, sizeof(*words), (void *)registers->pc) ||
	    words[0] != 0xc3595a5d ||
	    bpf_probe_read_user(words, sizeof(words), (void *)registers->values[REGISTER_SP]))
		return;
	registers->values[REGISTER_FP] = words[0];
	registers->values[REGISTER_SP] += sizeof(words);
	registers->pc = words[3] - 1;
}
