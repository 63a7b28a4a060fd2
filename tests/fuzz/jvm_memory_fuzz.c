// A JVM's memory, which starts with its layout and a thread's registers. Each walk must end, with a
// reason, and each frame's table must be sound.
#include "runtime/jvm/describe.h"
#include "runtime/jvm/step.h"
#include "runtime/jvm/target.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/vm_tables.h"

static int memory_fd;

STEP_INLINE int native_read(struct native_walk *walk __attribute__((unused)), void *to, __u32 size,
			    __u64 address)
{
	return pread(memory_fd, to, size, (off_t)address) == size ? 0 : END_UNREADABLE_STACK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memory_fd = input_file(data, size);
	struct cursor input = cursor_over(data, size);
	struct native_walk native = { .registers = CURSOR_READ(&input, struct registers),
				      .address_mask = UINT64_MAX };
	struct vm_target *target = fuzzed_target(fd, &input, sizeof(struct jvm_facts));
	struct jvm_walk walk = { .reader = { .layout = jvm_facts_of(&target->facts).layout,
					     .memory = &target->memory } };
	__u64 frames[MAX_USER_FRAMES] = { 0 };
	__u32 count = 0;

	for (int steps = 0; jvm_step(&walk, &native, frames, &count) == STEP_ON; steps++)
		REQUIRE(steps <= MAX_USER_FRAMES);
	require_sound_tables(target, jvm_describe, RUNTIME_jvm, frames, count);
	return 0;
}
