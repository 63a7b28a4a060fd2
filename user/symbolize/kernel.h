// Names for addresses in the running kernel: the right one or none, while code comes and goes.
#pragma once

#include "symbolize/names.h"

#define KERNEL_ITSELF "[kernel.kallsyms]"
// The owner of addresses that belong to nothing that the kernel lists.
#define KERNEL_UNKNOWN "[kernel.unknown]"

struct kernel;

// `root` comes before /proc and /sys: "" but for tests.
struct kernel *kernel_create(const char *root);
void kernel_destroy(struct kernel *kernel);

// Answers from the debug file of the kernel with that build ID, for offsets from its _stext.
typedef void (*vmlinux_reader)(void *context, const char *build_id, const uint64_t *text_offsets,
			       size_t count, struct names *out);

// Fills an empty `out`.
void kernel_name(struct kernel *kernel, const uint64_t *addrs, size_t count,
		 vmlinux_reader read_vmlinux, void *context, struct names *out);
