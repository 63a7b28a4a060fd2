// For code that is compiled both for BPF and for user space.
#pragma once

#define STEP_INLINE static inline __attribute__((always_inline))

// Hides a value's origin from the compiler, which would otherwise drop a bounds check that it
// can prove needless and that the verifier cannot.
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
