#include "runtime/jvm/code_x86_64.h"

#include "tests/unit/runtime/jvm/shapes.h"

TEST(a_method_that_probes_its_stack_and_polls_as_it_returns)
{
	CHECK_SHAPES(4, 48, { "89842400c0feff", 8, false }, // mov [rsp - 0x14000], eax
		     { "55", 8, false },		    // push rbp
		     { "4883ec20", 16, true },		    // sub rsp, 32
		     { "41817f2001000000", 48, true },	    // cmp [r15 + 32], 1
		     { "33c9", 48, true },		    // xor ecx, ecx
		     { "498bc0", 48, true },		    // mov rax, r8
		     { "4883c420", 48, true },		    // add rsp, 32
		     { "5d", 16, true },		    // pop rbp
		     { "493ba740030000", 8, false },	    // cmp rsp, [r15 + 0x340]
		     { "0f8701000000", 8, false },	    // ja
		     { "c3", 8, false },		    // ret
		     { "bef6ffffff", 48, true });	    // mov esi, -10
}

TEST(a_method_that_takes_its_frame_at_once_and_polls_a_page)
{
	CHECK_SHAPES(2, 32, { "4881ec18000000", 8, false }, // sub rsp, 24
		     { "48896c2410", 32, false },	    // mov [rsp + 16], rbp
		     { "4883c410", 32, true },		    // add rsp, 16
		     { "5d", 16, true },		    // pop rbp
		     { "4d8b9708010000", 8, false },	    // mov r10, [r15 + 0x108]
		     { "418502", 8, false },		    // test [r10], eax
		     { "c3", 8, false });		    // ret
}

TEST(the_wrapper_of_a_native_method)
{
	CHECK_SHAPES(3, 80, { "55", 8, false },	       // push rbp
		     { "488bec", 16, true },	       // mov rbp, rsp
		     { "4883ec40", 16, true },	       // sub rsp, 64
		     { "c9", 80, true },	       // leave
		     { "49817f0800000000", 8, false }, // cmp [r15 + 8], 0
		     { "0f8501000000", 8, false },     // jne
		     { "c3", 8, false });	       // ret
}

TEST(the_slow_path_of_a_barrier)
{
	CHECK_SHAPES(0, 48, { "4883ec10", 48, true }, // sub rsp, 16
		     { "4889442408", 64, true },      // mov [rsp + 8], rax
		     { "e800000000", 64, true },      // call
		     { "488b442408", 64, true },      // mov rax, [rsp + 8]
		     { "4883c410", 64, true },	      // add rsp, 16
		     { "e900000000", 48, true });     // jmp
}

TEST(a_frame_size_of_64_bits_does_not_overflow)
{
	const struct jvm_reader reader = { .object = { 0x6c00000000000003 } };

	assert_int_equal(jvm_frame_bytes(&reader), 24);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_size_of_64_bits_does_not_overflow),
		cmocka_unit_test(a_method_that_probes_its_stack_and_polls_as_it_returns),
		cmocka_unit_test(a_method_that_takes_its_frame_at_once_and_polls_a_page),
		cmocka_unit_test(the_wrapper_of_a_native_method),
		cmocka_unit_test(the_slow_path_of_a_barrier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
