// NOLINTNEXTLINE(bugprone-reserved-identifier): it chooses arm64's registers on any host
#define __TARGET_ARCH_arm64 1
#include "runtime/jvm/code_arm64.h"

#include "tests/unit/runtime/jvm/shapes.h"

TEST(a_small_frame_and_a_call_of_the_jvm)
{
	CHECK_SHAPES(4, 48, { "e95340d1", 0, false }, // sub x9, sp, #0x14000
		     { "3f0100f9", 0, false },	      // str xzr, [x9]
		     { "ffc300d1", 0, false },	      // sub sp, sp, #48
		     { "fd7b02a9", 48, false },	      // stp x29, x30, [sp, #32]
		     { "ff27bfa9", 48, true },	      // stp xzr, x9, [sp, #-16]!
		     { "00013fd6", 64, true },	      // blr x8
		     { "ff430091", 64, true },	      // add sp, sp, #16
		     { "fd7b42a9", 48, true },	      // ldp x29, x30, [sp, #32]
		     { "ffc30091", 48, false },	      // add sp, sp, #48
		     { "88ab41f9", 0, false },	      // ldr x8, [x28, #848]
		     { "ff6328eb", 0, false },	      // cmp sp, x8
		     { "48000054", 0, false },	      // b.hi
		     { "c0035fd6", 0, false },	      // ret
		     { "01000014", 48, true });	      // b
}

TEST(a_large_frame)
{
	CHECK_SHAPES(2, 1040, { "fd7bbfa9", 0, false }, // stp x29, x30, [sp, #-16]!
		     { "ff0310d1", 16, true },		// sub sp, sp, #1024
		     { "ff031091", 1040, true },	// add sp, sp, #1024
		     { "fd7bc1a8", 16, true },		// ldp x29, x30, [sp], #16
		     { "c0035fd6", 0, false });		// ret
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_frame_and_a_call_of_the_jvm),
		cmocka_unit_test(a_large_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
