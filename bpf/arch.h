// Picks the header of the architecture that the program will run on.
#pragma once

#include "include/registers.h"

#ifdef SONDE_X86_64
#include "bpf/arch_x86_64.h"
#else
#include "bpf/arch_arm64.h"
#endif

_Static_assert(sizeof(struct saved_registers) <= SAVED_REGISTERS_WORDS * sizeof(__u64), "no room");

// A sampling program's context. The verifier knows it by this name.
struct bpf_perf_event_data {
	struct saved_registers registers;
};
