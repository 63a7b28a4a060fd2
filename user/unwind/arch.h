// What unwinding in user space needs to know of the architecture.
#pragma once

#include <elf.h>

#include "include/registers.h"

// NATIVE_MACHINE          of ELF files that can be unwound
// NARROW_MACHINE          of 32-bit files whose .eh_frame can be followed, or -1
// REGISTER_PC             the number by which expressions name the pc
// CALLEE_SAVED_REGISTERS  with the link register, where there is one
// CALL_PUSHES_BYTES       how far a call instruction lowers the stack pointer
// PADDING_BYTES           all that compilers and linkers put between functions

#ifdef SONDE_X86_64

#define NATIVE_MACHINE EM_X86_64
#define NARROW_MACHINE EM_386
#define REGISTER_PC REGISTER_RA
#define CALLEE_SAVED_REGISTERS (REGISTER_BIT(3) | REGISTER_BIT(6) | 0xf000ULL) // rbx, rbp, r12-r15
#define CALL_PUSHES_BYTES 8
#define PADDING_BYTES 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc

#else

#define NATIVE_MACHINE EM_AARCH64
#define NARROW_MACHINE (-1)
#define REGISTER_PC REGISTER_COUNT
#define CALLEE_SAVED_REGISTERS 0x7ff80000ULL // x19-x30
#define CALL_PUSHES_BYTES 0
#define PADDING_BYTES 0x00, 0x03, 0x1f, 0x20, 0xd5

#endif
