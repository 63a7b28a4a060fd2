#include "tests/unit/check.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "base/numbers.h"
#include "unwind/cfi.h"
#include "unwind/code_flow.h"
#include "unwind/frame_shape.h"

#ifdef SONDE_X86_64

#define START 0x1000
#define NONE "none"

struct derived {
	char rules[256][24]; // by offset
};

static void describe(void *context, uint64_t start, __attribute__((unused)) uint64_t end,
		     const struct frame_rule *rule)
{
	struct rule brief = frame_rule_shorten(rule);
	char *text = ((struct derived *)context)->rules[start - START];
	int length = snprintf(text, 24, "%s+%d",
			      brief.base == REGISTER_SP	  ? "sp"
			      : brief.base == REGISTER_FP ? "fp"
							  : "other",
			      brief.cfa_offset);

	if (brief.kind == RULE_STOP)
		snprintf(text, 24, brief.base == END_COMPLETE ? "root" : "cut");
	else if (brief.fp_slot != SLOT_UNCHANGED)
		snprintf(text + length, 24 - (size_t)length, " fp@%d", brief.fp_slot);
}

static const char *rule_in(const char *code, size_t size, size_t offset)
{
	static struct derived derived;
	struct decoder *decoder = decoder_create();

	assert_non_null(decoder);
	memset(&derived, 0, sizeof(derived));
	code_flow_derive(decoder, &(struct code_window){ (const uint8_t *)code, size, START, 0 },
			 (struct rule_sink){ describe, &derived });
	decoder_destroy(decoder);
	return derived.rules[offset][0] ? derived.rules[offset] : NONE;
}

#define assert_rule(code, offset, expected)                                                        \
	assert_string_equal(rule_in(code, sizeof(code) - 1, offset), expected)

TEST(pushes_and_adjustments_move_the_return_address)
{
	static const char code[] = "\x55"	      // 0: push %rbp
				   "\x48\x83\xec\x10" // 1: sub $16, %rsp
				   "\xff\xd0"	      // 5: call *%rax
				   "\x48\x83\xc4\x10" // 7: add $16, %rsp
				   "\x5d"	      // 11: pop %rbp
				   "\xc3";	      // 12: ret

	assert_rule(code, 0, "sp+8");
	assert_rule(code, 1, "sp+16 fp@-16");
	assert_rule(code, 5, "sp+32 fp@-16");
	assert_rule(code, 12, "sp+8");
}

TEST(a_realigned_frame_is_found_by_its_frame_pointer)
{
	static const char code[] = "\x55\x48\x89\xe5" // 0: push %rbp; mov %rsp, %rbp
				   "\x48\x83\xe4\xc0" // 4: and $-64, %rsp
				   "\xff\xd0"	      // 8: call *%rax
				   "\xc9\xc3";	      // 10: leave; ret

	assert_rule(code, 8, "fp+16 fp@-16");
	assert_rule(code, 11, "sp+8");
}

TEST(a_realigned_frame_is_cut_once_no_copy_of_the_stack_pointer_is_left)
{
	static const char code[] = "\x53\x48\x89\xe3" // 0: push %rbx; mov %rsp, %rbx
				   "\x48\x83\xe4\xc0" // 4: and $-64, %rsp
				   "\x48\x87\xcb"     // 8: xchg %rcx, %rbx
				   "\x48\x89\xcc"     // 11: mov %rcx, %rsp
				   "\x5b\xc3";	      // 14: pop %rbx; ret

	assert_rule(code, 4, "sp+16");
	assert_rule(code, 11, "cut");
}

TEST(a_vector_instruction_that_capstone_lacks_is_stepped_over)
{
	static const char code[] =
		"\x53"				   // 0: push %rbx
		"\x62\xf2\x76\x48\x52\x44\x24\x01" // 1: vdpbf16ps 64(%rsp), %zmm1, %zmm0
		"\x5b\xc3";			   // 9: pop %rbx; ret

	assert_rule(code, 9, "sp+16");
}

TEST(the_function_after_a_call_that_never_returns_has_its_own_frame)
{
	static const char code[] = "\x50\xff\xd0" // 0: push %rax; call *%rax
				   "\x53\xff\xd1" // 3: push %rbx; call *%rcx
				   "\x5b\xc3";	  // 6: pop %rbx; ret

	assert_rule(code, 1, "sp+16");
	assert_rule(code, 3, "sp+8");
	assert_rule(code, 4, "sp+16");
}

TEST(a_landing_after_padding_begins_a_function)
{
	static const char code[] = "\x53"	      // 0: push %rbx
				   "\xff\xd0"	      // 1: call *%rax, which never returns
				   "\x90"	      // 3: nop
				   "\xf3\x0f\x1e\xfa" // 4: endbr64
				   "\x48\x83\xec\x10" // 8: sub $16, %rsp
				   "\x48\x83\xc4\x10" // 12: add $16, %rsp
				   "\xff\xe0";	      // 16: jmp *%rax

	assert_rule(code, 4, "sp+8");
	assert_rule(code, 12, "sp+24");
}

TEST(a_function_that_only_passes_its_call_on_has_no_frame)
{
	// push %rax; call *%rax; nop; jmp *%rdx
	assert_rule("\x50\xff\xd0\x90\xff\xe2", 4, "sp+8");
}

TEST(the_cases_of_a_switch_are_in_its_frame)
{
	static const char code[] = "\x53\xff\xe0"  // 0: push %rbx; jmp *%rax
				   "\xff\xd1"	   // 3: call *%rcx
				   "\x5b\xc3"	   // 5: pop %rbx; ret
				   "\x31\xc0\xc3"; // 7: xor %eax, %eax; ret

	assert_rule(code, 3, "sp+16");
	assert_rule(code, 7, "sp+8");
}

TEST(a_function_that_only_switches_is_confirmed_by_its_first_case)
{
	static const char code[] = "\x31\xc9\x48\x83\xec\x28" // 0: xor %ecx, %ecx; sub $40, %rsp
				   "\xff\xe0"		      // 6: jmp *%rax
				   "\x48\x83\xc4\x28\xc3"     // 8: add $40, %rsp; ret
				   "\x48\x83\xc4\x28\xc3";    // 13: the same

	assert_rule(code, 6, "sp+48");
	assert_rule(code, 13, "sp+48");
}

TEST(a_function_begins_after_an_odd_number_of_zeros)
{
	assert_rule("\xc3\0\0\0\x53\xff\xd0\x5b\xc3", 5, "sp+16");
}

TEST(code_that_clears_the_frame_pointer_and_pops_is_a_root)
{
	assert_rule("\x85\xc0\x75\x06\x31\xed\x5f\xff\xd0\xf4\xc3", 7, "root");
}

TEST(code_that_contradicts_itself_gets_no_rule)
{
	assert_rule("\x53\x53\x5b\xc3", 1, NONE); // returns with a word on the stack
	assert_rule("\x53\xeb\xfd", 0, NONE);	  // pushes for ever
}

#endif

struct comparison {
	struct cfi *cfi;
	size_t agreed;
	size_t differed;
};

static void compare_with_table(void *context, uint64_t start, uint64_t end,
			       const struct frame_rule *rule)
{
	struct comparison *comparison = context;
	struct frame_rule truth;
	uint64_t same_until;

	if (!cfi_find(comparison->cfi, start, &truth, &same_until))
		return;
	struct rule derived = frame_rule_shorten(rule);
	struct rule table = frame_rule_shorten(&truth);

	// Where there is a frame pointer, either base is right.
	if (table.kind != RULE_OFFSET || derived.base != table.base)
		return;
	if (derived.cfa_offset == table.cfa_offset)
		comparison->agreed += end - start;
	else
		comparison->differed += end - start;
}

TEST(derived_rules_agree_with_the_c_librarys_own_tables)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	struct decoder *decoder = decoder_create();
	GElf_Shdr text;
	Dl_info libc;

	assert_true(dladdr(stdout, &libc));
	assert_int_equal(elf_file_create(open(libc.dli_fname, O_RDONLY), &file, NULL), 0);
	assert_non_null(elf_file_section(file, ".text", &text));
	struct comparison comparison = { .cfi = cfi_create(file, FDE_EH_FRAME) };

	for (size_t done = 0; done < text.sh_size; done += RULE_PAGE_BYTES) {
		struct code_window window = { .elf_addr = text.sh_addr + done };

		window.bytes = elf_file_bytes_at(file, window.elf_addr, &window.size);
		window.size = MIN(text.sh_size - done, RULE_PAGE_BYTES);
		code_flow_derive(decoder, &window,
				 (struct rule_sink){ compare_with_table, &comparison });
	}
	print_message("of %zu bytes, %zu agree and %zu differ\n", (size_t)text.sh_size,
		      comparison.agreed, comparison.differed);
	assert_true(comparison.agreed > text.sh_size / 4 * 3);
	assert_true(comparison.differed < comparison.agreed / 500);
	cfi_destroy(comparison.cfi);
	decoder_destroy(decoder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
#ifdef SONDE_X86_64
		cmocka_unit_test(pushes_and_adjustments_move_the_return_address),
		cmocka_unit_test(a_realigned_frame_is_found_by_its_frame_pointer),
		cmocka_unit_test(
			a_realigned_frame_is_cut_once_no_copy_of_the_stack_pointer_is_left),
		cmocka_unit_test(a_vector_instruction_that_capstone_lacks_is_stepped_over),
		cmocka_unit_test(the_function_after_a_call_that_never_returns_has_its_own_frame),
		cmocka_unit_test(a_landing_after_padding_begins_a_function),
		cmocka_unit_test(a_function_that_only_passes_its_call_on_has_no_frame),
		cmocka_unit_test(the_cases_of_a_switch_are_in_its_frame),
		cmocka_unit_test(a_function_that_only_switches_is_confirmed_by_its_first_case),
		cmocka_unit_test(a_function_begins_after_an_odd_number_of_zeros),
		cmocka_unit_test(code_that_clears_the_frame_pointer_and_pops_is_a_root),
		cmocka_unit_test(code_that_contradicts_itself_gets_no_rule),
#endif
		cmocka_unit_test(derived_rules_agree_with_the_c_librarys_own_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
