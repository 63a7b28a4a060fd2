// V8's memory, which starts with a thread's registers and its layout. Each walk must end, with a
// reason, and each frame's table must be sound.
#include "runtime/node/copy.h"
#include "runtime/node/describe.h"
#include "tests/fuzz/vm_tables.h"

// Lower addresses are no pointers.
#define BASE (1 << 16)

static int memory_fd;

STEP_INLINE int native_read(struct native_walk *walk __attribute__((unused)), void *to, __u32 size,
			    __u64 address)
{
	return pread(memory_fd, to, size, (off_t)address) == size ? 0 : END_UNREADABLE_STACK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memory_fd = input_file(data, 0);
	const struct vm_region regions[] = { { 0, BASE, false }, { BASE, 2 * BASE, true } };
	struct cursor input = cursor_over(data, size);
	struct runtime_walk walk = { .native = { .registers = CURSOR_READ(&input, struct registers),
						 .address_mask = UINT64_MAX } };
	struct vm_target *target =
		fuzzed_target(fd, &input, offsetof(struct node_facts, bytecode_sizes));

	REQUIRE(pwrite(fd, data, size, BASE) == (ssize_t)size);
	node_walk_copy(target, &walk, (struct vm_regions){ regions, 2 });
	REQUIRE(walk.result <= STEP_ON && walk.frame_count <= MAX_USER_FRAMES);
	require_sound_tables(target, node_describe, RUNTIME_node, walk.frames, walk.frame_count);
	return 0;
}
