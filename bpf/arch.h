// Picks the header of the architecture that the program will run on.
#pragma once

#include <stdbool.h>

#include "include/registers.h"

struct system_call {
	__s64 number; // less than 0 if the task is in none
	__u64 arguments[4];
	__u64 result;	// once it has one
	bool is_native; // or else the numbers are those of the 32-bit architecture
};

#ifdef SONDE_X86_64
#include "bpf/arch_x86_64.h"
#else
#include "bpf/arch_arm64.h"
#endif

_Static_assert(sizeof(struct saved_registers) <= SAVED_REGISTERS_WORDS * sizeof(__u64), "no room");

// A sampling program's context. The verifier knows it by this name.
struct bpf_perf_event_data {
	struct saved_registers registers;
	__u64 sample_period;
	__u64 address; // of a page fault
};
