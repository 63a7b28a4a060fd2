// How wide the addresses of processes are on this host.
#pragma once

#include <stdint.h>

// The first stack lies at the top of the address space, and the others not far below.
static inline uint64_t user_address_mask(void)
{
	return UINT64_MAX >> __builtin_clzll((uintptr_t)__builtin_frame_address(0));
}
