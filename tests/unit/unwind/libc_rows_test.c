// The rows that the kernel would get say what libdw says, at every address of the C library.
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>

#include "tests/unit/check.h"
#include "unwind/file_rules.h"
#include "unwind/rule_page.h"

struct comparison {
	Dwarf_CFI *table;
	size_t agreed;	// bytes whose rule is a register and offsets
	size_t special; // roots, signal frames and expressions
};

static int no_debug_file(__attribute__((unused)) int debug_dir,
			 __attribute__((unused)) const char *path)
{
	return -ENOENT;
}

// As struct rule has a slot. libdw calls most registers undefined where a table is silent.
static int32_t slot_of(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	if (!count)
		return SLOT_UNCHANGED;
	if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
	    (count == 2 && ops[1].atom != DW_OP_plus_uconst))
		return SLOT_UNKNOWN;
	return count == 2 ? (int32_t)ops[1].number : 0;
}

static void compare(struct comparison *comparison, uint64_t elf_addr, struct rule rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_cfi_addrframe(comparison->table, elf_addr, &frame))
		return;
	int32_t ra_slot = slot_of(frame, dwarf_frame_info(frame, NULL, NULL, NULL));

	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	if (rule.kind != RULE_OFFSET || (rule.flags & RULE_SLOTS_FROM_FP)) {
		comparison->special++;
		return;
	}
	bool ra_agrees = rule.flags & RULE_RA_IN_REGISTER ? ra_slot <= SLOT_UNKNOWN
							  : ra_slot == rule.ra_slot;

	if (count != 1 || cfa->atom != DW_OP_bregx || cfa->number != rule.base ||
	    (int64_t)cfa->number2 != rule.cfa_offset || !ra_agrees ||
	    slot_of(frame, REGISTER_FP) != rule.fp_slot ||
	    slot_of(frame, REGISTER_AUX) != rule.aux_slot)
		fail_msg("at %#" PRIx64 " libdw differs from r%d%+d with slots %d, %d and %d",
			 elf_addr, rule.base, rule.cfa_offset, rule.ra_slot, rule.fp_slot,
			 rule.aux_slot);
	comparison->agreed++;
}

static void compare_page(struct comparison *comparison, const struct elf_file *file,
			 struct file_rules *rules, uint64_t file_offset)
{
	const struct debug_search search = { .binary_path = "/libc", .open = no_debug_file };
	AUTO_BUFFER struct buffer bytes = { 0 };

	file_rules_write_page(rules, file_offset, &search, &bytes);
	struct rule_page *page = rule_page_parse(bytes.items, bytes.count);

	assert_non_null(page);
	for (uint32_t offset = 0; offset < RULE_PAGE_BYTES; offset++) {
		uint64_t elf_addr;

		if (elf_file_offset_to_addr(file, file_offset + offset, &elf_addr))
			compare(comparison, elf_addr,
				frame_rule_shorten(rule_page_find(page, offset)));
	}
	rule_page_destroy(page);
}

TEST(rows_agree_with_libdw_at_every_address)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	struct elf_file *for_rules = NULL;
	GElf_Shdr text;
	Dl_info libc;
	size_t size = 0;

	assert_true(dladdr(stdout, &libc));
	assert_int_equal(elf_file_create(open(libc.dli_fname, O_RDONLY), &file, NULL), 0);
	assert_int_equal(elf_file_create(open(libc.dli_fname, O_RDONLY), &for_rules, NULL), 0);
	assert_true(elf_file_section(file, ".text", &text) && elf_file_bytes(file, &size));
	struct comparison comparison = { .table = dwarf_getcfi_elf(elf_file_handle(file)) };
	struct file_rules *rules = file_rules_create(for_rules, NULL);

	for (uint64_t offset = 0; offset < size; offset += RULE_PAGE_BYTES)
		compare_page(&comparison, file, rules, offset);
	print_message("%zu bytes agree and %zu are special\n", comparison.agreed,
		      comparison.special);
	assert_true(comparison.agreed > text.sh_size / 10 * 9);
	assert_true(comparison.special < comparison.agreed / 500);
	file_rules_destroy(rules);
	dwarf_cfi_end(comparison.table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_agree_with_libdw_at_every_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
