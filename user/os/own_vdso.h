// The vDSO that the kernel gave this process.
#pragma once

// A descriptor of a file with a copy of it, or -errno.
int own_vdso_open(void);
