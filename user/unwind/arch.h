// What unwinding in user space needs to know of the architecture.
#pragma once

#include <elf.h>

#include "include/registers.h"
#include "os/address_bits.h"

// NATIVE_MACHINE          of ELF files that can be unwound
// REGISTER_PC             the number by which expressions name the pc
// CALLEE_SAVED_REGISTERS  with the link register, where there is one
// CALL_PUSHES_BYTES       how far a call instruction lowers the stack pointer
// SIGNAL_FRAME_ORDER      the register in each word from SIGNAL_REGISTERS_OFFSET; the pc follows
// PADDING_BYTES           all that compilers and linkers put between functions

#ifdef SONDE_X86_64

#define NATIVE_MACHINE EM_X86_64
#define REGISTER_PC REGISTER_RA
#define CALLEE_SAVED_REGISTERS (REGISTER_BIT(3) | REGISTER_BIT(6) | 0xf000ULL) // rbx, rbp, r12-r15
#define CALL_PUSHES_BYTES 8
#define SIGNAL_FRAME_ORDER 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7
#define PADDING_BYTES 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc

static inline __u64 strip_return_address(__u64 address)
{
	return address;
}

#else

#define NATIVE_MACHINE EM_AARCH64
#define REGISTER_PC REGISTER_COUNT
#define CALLEE_SAVED_REGISTERS 0x7ff80000ULL // x19-x30
#define CALL_PUSHES_BYTES 0
#define SIGNAL_FRAME_ORDER                                                                         \
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,  \
		25, 26, 27, 28, 29, 30, 31
#define PADDING_BYTES 0x00, 0x03, 0x1f, 0x20, 0xd5

static inline __u64 strip_return_address(__u64 address)
{
	return address & user_address_mask();
}

#endif
