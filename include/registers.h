// A thread's general registers, by their DWARF numbers.
#pragma once

#include <linux/types.h>

#include "include/compiler.h"

// REGISTER_AUX               restored by short rules as the frame pointer is, since some rules take
//                            the CFA from it
// SIGNAL_REGISTERS_OFFSET    from the stack pointer after a signal handler has returned, to the
//                            interrupted registers
// SIGNAL_FRAME_ORDER         the register in each word from there; the pc follows
// FP_GIVES_CALLERS_SP        0 where a frame pointer may point anywhere into its frame
// MAY_SIGN_RETURN_ADDRESSES  pointer authentication puts a signature into their unused bits

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define SONDE_ARM64 1
#define REGISTER_COUNT 32
#define REAL_REGISTER_COUNT 32
#define REGISTER_FP 29
#define REGISTER_RA 30
#define REGISTER_SP 31
#define REGISTER_AUX 19
#define RED_ZONE_BYTES 0
#define SIGNAL_REGISTERS_OFFSET 312
#define SIGNAL_FRAME_ORDER                                                                         \
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,  \
		25, 26, 27, 28, 29, 30, 31
#define FP_GIVES_CALLERS_SP 0
#define MAY_SIGN_RETURN_ADDRESSES 1
#elif defined(__bpf__) || defined(__x86_64__)
#define SONDE_X86_64 1
#define REGISTER_COUNT 17
#define REAL_REGISTER_COUNT 16
#define REGISTER_AUX 3 // rbx, in the dynamic loader's trampolines
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_RA 16 // a column in the rules, but no real register
#define RED_ZONE_BYTES 128
#define SIGNAL_REGISTERS_OFFSET 40
#define SIGNAL_FRAME_ORDER 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7
#define FP_GIVES_CALLERS_SP 1
#define MAY_SIGN_RETURN_ADDRESSES 0
#else
#error "sonde runs on x86-64 and arm64"
#endif

#define REGISTER_RESULT 0 // of a system call
#define REGISTER_BIT(number) (1ULL << (number))
#define ALL_REGISTERS (REGISTER_BIT(REAL_REGISTER_COUNT) - 1)

struct registers {
	__u64 pc;
	__u64 known; // a REGISTER_BIT for each value that is valid
	// The upper half of a word in a 32-bit process, where a value may have anything. Else 0.
	// Each of its registers has the number of the 64-bit register that extends it.
	__u64 excess_bits;
	__u64 values[REGISTER_COUNT];
};

#define EXCESS_OF_32_BITS 0xffffffff00000000ULL

// `order` has the number of the register in each of `words`.
STEP_INLINE void registers_set_all(struct registers *to, __u64 pc, const __u64 *words,
				   const __u8 order[REAL_REGISTER_COUNT])
{
	to->pc = pc;
	to->known = ALL_REGISTERS;
#pragma GCC unroll 32
	for (int i = 0; i < REAL_REGISTER_COUNT; i++)
		to->values[order[i]] = words[i];
}
