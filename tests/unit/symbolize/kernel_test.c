#include "symbolize/kernel.h"

#include <elf.h>

#include "tests/unit/files.h"

#define CORE                                                                                       \
	"ffffffff81000000 T _stext\n"                                                              \
	"ffffffff81000000 T startup\n"                                                             \
	"ffffffff81000100 t __do_sys_getpid\n"                                                     \
	"ffffffff81000100 T __x64_sys_getpid\n"                                                    \
	"ffffffff81000200 t copy.constprop.0\n"                                                    \
	"ffffffff81001000 T _etext\n"                                                              \
	"ffffffff82000000 D jiffies\n"
// As in the kernel's own list, they are in no order.
#define EXT4 "ffffffffc0002100 t ext4_last\t[ext4]\nffffffffc0000000 t ext4_first\t[ext4]\n"
#define EXT4_LOADED "ext4 12288 1 - Live 0xffffffffc0000000\n"
#define LATE "ffffffffc0010000 t late_work\t[late]\n"
#define LATE_LOADED "late 4096 0 - Live 0xffffffffc0010000\n"

static void set_kernel(const char *kallsyms, const char *modules)
{
	mkdir("proc", 0777);
	put_text("proc/kallsyms", kallsyms);
	put_text("proc/modules", modules);
}

static void read_vmlinux(void *context, const char *build_id, const uint64_t *text_offsets,
			 size_t count, struct names *out)
{
	struct source_frame frames[] = { { "inlined", "inlined", "a.h", 1, 1 },
					 { "outer", "outer", "a.c", 2, 2 } };

	(void)context;
	assert_string_equal(build_id, "0102abcd");
	assert_int_equal(count, 1);
	assert_int_equal(text_offsets[0], 0x204);
	names_add_address(out, frames, 2);
	out->origin = out->remedy = "";
}

// "name in [owner]"
static char *place(struct kernel *kernel, uint64_t addr)
{
	AUTO(names_free) struct names names = { 0 };

	kernel_name(kernel, &addr, 1, read_vmlinux, NULL, &names);
	const struct kernel_module *owner =
		&names.kernel_modules.items[names.addresses.items[0].kernel_module];

	assert_true(owner->start <= addr && addr < owner->end);
	return mem_printf("%s in %s",
			  names.addresses.items[0].named ? names.frames.items[0].name : "?",
			  owner->name);
}

TEST(addresses_get_their_function_and_its_owner)
{
	set_kernel(CORE EXT4, EXT4_LOADED);
	struct kernel *kernel = kernel_create(".");

	assert_new_string(place(kernel, 0xffffffff81000010), "startup in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffff810001ff),
			  "__x64_sys_getpid in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffff81000200), "copy in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffffc00020ff), "ext4_first in [ext4]");
	assert_new_string(place(kernel, 0xffffffffc0002200), "ext4_last in [ext4]");
	kernel_destroy(kernel);
}

TEST(padding_belongs_to_the_function_after_it)
{
	set_kernel(CORE "ffffffff81000300 T A_end\n"
			"ffffffff81000300 t __pfx_padded\n"
			"ffffffff81000310 t __do_padded\n"
			"ffffffff81000310 t padded\n"
			"ffffffff81000320 t label\n",
		   "");
	struct kernel *kernel = kernel_create(".");

	assert_new_string(place(kernel, 0xffffffff810002ff), "copy in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffff81000300), "padded in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffff8100031f), "padded in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffff81000320), "label in [kernel.kallsyms]");
	kernel_destroy(kernel);
}

TEST(address_past_the_end_never_gets_the_symbol_before)
{
	set_kernel(CORE EXT4 LATE, EXT4_LOADED LATE_LOADED);
	struct kernel *kernel = kernel_create(".");

	assert_new_string(place(kernel, 0xffffffff80000000), "? in [kernel.unknown]");
	assert_new_string(place(kernel, 0xffffffff81001000), "? in [kernel.unknown]");
	assert_new_string(place(kernel, 0xffffffffc0003000), "? in [kernel.unknown]");
	assert_new_string(place(kernel, 0xffffffffc0011000), "? in [kernel.unknown]");
	kernel_destroy(kernel);
}

TEST(module_loaded_later_is_noticed)
{
	set_kernel(CORE EXT4, EXT4_LOADED);
	struct kernel *kernel = kernel_create(".");

	assert_new_string(place(kernel, 0xffffffffc0010010), "? in [kernel.unknown]");
	set_kernel(CORE EXT4 LATE, EXT4_LOADED LATE_LOADED);
	assert_new_string(place(kernel, 0xffffffffc0010010), "late_work in [late]");
	kernel_destroy(kernel);
}

TEST(address_that_changed_hands_gets_no_name)
{
	set_kernel(CORE LATE, LATE_LOADED);
	struct kernel *kernel = kernel_create(".");

	set_kernel(CORE "ffffffffc0010000 t heir_work\t[heir]\n",
		   "heir 4096 0 - Live 0xffffffffc0010000\n");
	assert_new_string(place(kernel, 0xffffffffc0010010), "? in [kernel.unknown]");
	kernel_destroy(kernel);
}

TEST(hidden_addresses_give_no_names_and_one_warning)
{
	set_kernel("0000000000000000 T _stext\n0000000000000000 T startup\n", "");
	struct kernel *kernel = kernel_create(".");
	int saved = divert(STDERR_FILENO, "log");
	char *first = place(kernel, 0xffffffff81000010);

	put_text("proc/modules", LATE_LOADED);
	free(place(kernel, 0xffffffff81000020));
	restore(STDERR_FILENO, saved);
	assert_new_string(first, "? in [kernel.kallsyms]");
	AUTO_FREE char *log = file_text("log");

	assert_contains(log, "kptr_restrict");
	assert_string_equal(strchr(log, '\n'), "\n");
	kernel_destroy(kernel);
}

TEST(vmlinux_is_asked_by_build_id_and_only_about_the_kernels_own_text)
{
	struct {
		Elf64_Nhdr header;
		char name[4];
		uint8_t id[4];
	} notes[] = { { { 4, 4, NT_GNU_BUILD_ID }, "Xen", { 9 } },
		      { { 4, 4, NT_GNU_BUILD_ID }, "GNU", { 1, 2, 0xab, 0xcd } } };

	set_kernel(CORE EXT4, EXT4_LOADED);
	assert_false(mkdir("sys", 0777) || mkdir("sys/kernel", 0777));
	put_file("sys/kernel/notes", notes, sizeof(notes));
	struct kernel *kernel = kernel_create(".");

	assert_new_string(place(kernel, 0xffffffff81000204), "inlined in [kernel.kallsyms]");
	assert_new_string(place(kernel, 0xffffffffc0000204), "ext4_first in [ext4]");
	kernel_destroy(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(addresses_get_their_function_and_its_owner),
		folder_test(padding_belongs_to_the_function_after_it),
		folder_test(address_past_the_end_never_gets_the_symbol_before),
		folder_test(module_loaded_later_is_noticed),
		folder_test(address_that_changed_hands_gets_no_name),
		folder_test(hidden_addresses_give_no_names_and_one_warning),
		folder_test(vmlinux_is_asked_by_build_id_and_only_about_the_kernels_own_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
