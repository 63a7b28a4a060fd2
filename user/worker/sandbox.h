// What a worker gives up before it reads its first file.
#pragma once

#include <stddef.h>

#include "base/error.h"

// AddressSanitizer reserves terabytes, which no heap limit can allow.
#if defined(__SANITIZE_ADDRESS__)
#define CAN_CAP_HEAP 0
#elif defined(__has_feature)
#define CAN_CAP_HEAP (!__has_feature(address_sanitizer))
#else
#define CAN_CAP_HEAP 1
#endif

// Afterwards the process has no capabilities, has a capped heap, and can only compute, read the
// descriptors that it is given and talk on its socket. Other system calls fail with EPERM. It is
// not root either, unless sandbox_check_user() fails.
int sandbox_enter(size_t memory_limit, struct error *err);

// Fails if this process is root, and its workers cannot become nobody.
int sandbox_check_user(struct error *err);
// For the parent of a worker: logs that failure, once.
void sandbox_warn_of_root(void);
