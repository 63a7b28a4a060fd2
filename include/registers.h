// A thread's general registers, by their DWARF numbers.
#pragma once

#include <linux/types.h>

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define SONDE_ARM64 1
#define REGISTER_COUNT 32
#define REGISTER_FP 29
#define REGISTER_RA 30
#define REGISTER_SP 31
// One more that the kernel's walker restores, since some rules take the frame's address from it.
#define REGISTER_AUX 19
#define RED_ZONE_BYTES 0
#define SIGNAL_REGISTERS_OFFSET 312
// A frame pointer may point anywhere into its frame, so it does not give the caller's sp.
#define FP_GIVES_CALLERS_SP 0
#elif defined(__bpf__) || defined(__x86_64__)
#define SONDE_X86_64 1
#define REGISTER_COUNT 17
#define REGISTER_AUX 3 // rbx, in the dynamic loader's trampolines
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_RA 16 // a column in the rules, but no real register
#define RED_ZONE_BYTES 128
// From the stack pointer after a signal handler has returned to the interrupted registers.
#define SIGNAL_REGISTERS_OFFSET 40
#define FP_GIVES_CALLERS_SP 1
#else
#error "sonde runs on x86-64 and arm64"
#endif

#define REGISTER_RESULT 0 // of a system call
#define REGISTER_BIT(number) (1ULL << (number))
#ifdef SONDE_X86_64
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_RA) - 1)
#else
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
#endif

struct registers {
	__u64 pc;
	__u64 known; // a REGISTER_BIT for each value that is valid
	__u64 values[REGISTER_COUNT];
};
