// For code that is compiled both for BPF and for user space.
#pragma once

#define STEP_INLINE static inline __attribute__((always_inline))
// In BPF it is global, so that the verifier checks it once. Its pointers may then be null, it takes
// at most five arguments, and it needs Linux 5.12.
#ifdef __bpf__
#define STEP_FUNCTION __attribute__((noinline))
#else
#define STEP_FUNCTION static inline
#endif

// Hides a value's origin from the compiler, which would otherwise drop a bounds check that it
// can prove needless and that the verifier cannot.
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
