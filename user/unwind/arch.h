// What unwinding in user space needs to know of the architecture.
#pragma once

#include <elf.h>

#include "include/registers.h"

#ifdef SONDE_X86_64

#define NATIVE_MACHINE EM_X86_64
// The number by which expressions name the pc.
#define REGISTER_PC REGISTER_RA
// rbx, rbp and r12 to r15.
#define CALLEE_SAVED_REGISTERS (REGISTER_BIT(3) | REGISTER_BIT(6) | 0xf000ULL)
// The register in each word of a signal frame, from SIGNAL_REGISTERS_OFFSET. The pc follows them.
#define SIGNAL_FRAME_ORDER 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7

static inline __u64 strip_return_address(__u64 address)
{
	return address;
}

#else
#error "sonde does not support this architecture"
#endif
