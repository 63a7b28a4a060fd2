// A JVM's memory, which starts with its layout and a thread's registers. Each walk must end, with a
// reason, and each frame's table must be sound.
#include "runtime/jvm/codes.h"
#include "runtime/jvm/describe.h"
#include "runtime/jvm/step.h"
#include "tests/fuzz/fuzz.h"

static int memory_fd;

STEP_INLINE int native_read(struct native_walk *walk __attribute__((unused)), void *to, __u32 size,
			    __u64 address)
{
	return pread(memory_fd, to, size, (off_t)address) == size ? 0 : END_UNREADABLE_STACK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memory_fd = input_file(data, size);
	AUTO(jvm_codes_free) struct jvm_codes codes = { 0 };
	struct cursor input = cursor_over(data, size);
	struct native_walk native = { .registers = CURSOR_READ(&input, struct registers),
				      .address_mask = UINT64_MAX };
	const struct jvm_vm vm = CURSOR_READ(&input, struct jvm_vm);
	struct jvm_walk walk = { .reader = { .layout = vm.layout, .fd = fd } };
	struct jvm_target target = { &walk.reader, vm };
	__u64 frames[MAX_USER_FRAMES] = { 0 };
	__u32 count = 0;

	for (int steps = 0; jvm_step(&walk, &native, frames, &count) == STEP_ON; steps++)
		REQUIRE(steps <= MAX_USER_FRAMES);
	for (__u32 i = 0; i < count && i < 8; i++) {
		AUTO_BUFFER struct buffer table = { 0 };

		jvm_describe(&target, frames[i], i ? jvm_frame_value(frames[i - 1]) : 0, &table);
		input = cursor_over(table.items, table.count);
		REQUIRE(jvm_codes_add(&codes, 1, frames[i], &input) && !input.left);
	}
	return 0;
}
