// Runs a real worker, which is this program again, on this program and on files made here.
#include "symbolize/symbolizer.h"

#include <link.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "base/text.h"
#include "tests/unit/files.h"
#include "worker/sandbox.h"

#define CODE_OFFSET 16

// The least that makes an ELF file with one function.
struct tiny_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Sym symbols[2];
	char names[16];
	Elf64_Shdr sections[3];
};

static int tiny_binary(unsigned number)
{
	struct tiny_elf image = {
		.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_version = EV_CURRENT,
			    .e_phoff = offsetof(struct tiny_elf, segment),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct tiny_elf, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3 },
		.segment = { .p_type = PT_LOAD, .p_vaddr = 0x5000, .p_filesz = sizeof(image) },
		.symbols[1] = { .st_name = 1,
				.st_info = STT_FUNC,
				.st_shndx = 1,
				.st_value = 0x5000 + CODE_OFFSET,
				.st_size = 8 },
		.sections[1] = { .sh_type = SHT_SYMTAB,
				 .sh_link = 2,
				 .sh_offset = offsetof(struct tiny_elf, symbols),
				 .sh_size = sizeof(image.symbols) },
		.sections[2] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct tiny_elf, names),
				 .sh_size = sizeof(image.names) },
	};
	int fd = memfd_create("tiny", MFD_CLOEXEC);

	snprintf(image.names + 1, sizeof(image.names) - 1, "work_%u", number);
	assert_int_equal(pwrite(fd, &image, sizeof(image), 0), sizeof(image));
	return fd;
}

static struct symbolizer *new_symbolizer(size_t cache_bytes)
{
	return symbolizer_create(
		&(struct symbolizer_options){ .cache_bytes = cache_bytes, .files_only = true });
}

// Takes over `fd`.
static char *name_at(struct symbolizer *symbolizer, uint64_t id, int fd, uint64_t file_offset)
{
	AUTO(names_free) struct names names = { 0 };
	struct binary binary = { id, fd, -1, "/bin/tiny" };

	symbolizer_name_offsets(symbolizer, &binary, &file_offset, 1, &names);
	close_fd(&fd);
	return mem_printf("%s%s%s", names.frames.items[0].name, names.unreadable ? ": " : "",
			  names.unreadable ? names.origin : "");
}

static size_t count_entries(pid_t pid, const char *list)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/%s", pid, list);

	return count_files(path);
}

static long resident_kib(pid_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/status", pid);
	AUTO_FREE char *status = file_text(path);

	return strtol(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
}

static pid_t only_child(void)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	AUTO_FREE char *wanted = mem_printf("\nPPid:\t%d\n", getpid());

	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		AUTO_FREE char *path = mem_printf("/proc/%s/status", entry->d_name);
		AUTO_CLOSE int fd = open(path, O_RDONLY);
		AUTO_FREE char *status = fd < 0 ? NULL : drain(fd);

		if (status && strstr(status, wanted))
			return (pid_t)strtol(entry->d_name, NULL, 10);
	}
	fail_msg("there is no worker");
	abort();
}

TEST(five_thousand_files_stay_within_the_budget_and_leave_nothing_open)
{
	struct symbolizer *symbolizer = new_symbolizer(256 * KIB);

	free(name_at(symbolizer, 0, tiny_binary(0), CODE_OFFSET));
	pid_t worker = only_child();
	size_t own_fds = count_entries(getpid(), "fd");
	long worker_kib = resident_kib(worker);

	for (unsigned number = 1; number <= 5000; number++) {
		AUTO_FREE char *expected = mem_printf("work_%u", number);

		assert_new_string(name_at(symbolizer, number, tiny_binary(number), CODE_OFFSET),
				  expected);
	}
	// Other bytes under an old id show whether its names were kept.
	assert_new_string(name_at(symbolizer, 5000, tiny_binary(0), CODE_OFFSET), "work_5000");
	assert_new_string(name_at(symbolizer, 4500, tiny_binary(0), CODE_OFFSET), "work_0");
	assert_int_equal(only_child(), worker);
	assert_int_equal(count_entries(getpid(), "fd"), own_fds);
	// Only root may look inside a worker. AddressSanitizer holds on to what is freed.
	if (!geteuid())
		assert_int_equal(count_entries(worker, "fd"), 5); // with its socket and its statm
	if (CAN_CAP_HEAP)
		assert_in_range(resident_kib(worker), 1, worker_kib + 256);

	// The latest outlive their files, and the earliest have made room.
	assert_new_string(name_at(symbolizer, 5000, -1, CODE_OFFSET), "work_5000");
	assert_new_string(name_at(symbolizer, 1, -1, CODE_OFFSET), "tiny+0x10: the file is gone");
	symbolizer_destroy(symbolizer);
}

TEST(bad_file_or_a_dead_worker_costs_no_other_file)
{
	struct symbolizer *symbolizer = new_symbolizer(0);

	put_text("script", "#!/bin/sh\n");
	assert_new_string(name_at(symbolizer, 1, open("script", O_PATH), 2),
			  "tiny+0x2: not an ELF file");
	assert_new_string(name_at(symbolizer, 2, tiny_binary(2), CODE_OFFSET), "work_2");
	kill(only_child(), SIGKILL);
	assert_new_string(name_at(symbolizer, 3, tiny_binary(3), CODE_OFFSET), "work_3");
	assert_new_string(name_at(symbolizer, 3, tiny_binary(3), CODE_OFFSET + 8), "tiny+0x5018");
	assert_new_string(name_at(symbolizer, 3, tiny_binary(3), GIB), "tiny+0x40000000");
	symbolizer_destroy(symbolizer);
}

static int note_load_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = program->dlpi_addr;
	return 1;
}

TEST(all_of_this_programs_code_can_be_asked_about)
{
	struct symbolizer *symbolizer = new_symbolizer(0);
	AUTO_CLOSE int fd = open("/proc/self/exe", O_PATH);
	struct binary self = { 1, fd, -1, "/self" };
	AUTO(names_free) struct names names = { 0 };
	AUTO_VEC VEC(uint64_t) elf_addrs = { 0 };
	uint64_t bias;

	dl_iterate_phdr(note_load_bias, &bias);
	VEC_PUSH(&elf_addrs, (uintptr_t)note_load_bias - bias);
	for (uint64_t elf_addr = 2 * MIB; elf_addr > 61; elf_addr -= 61)
		VEC_PUSH(&elf_addrs, elf_addr);
	symbolizer_name_elf_addrs(symbolizer, &self, elf_addrs.items, elf_addrs.count, &names);
	assert_string_equal(names.origin, "DWARF");
	assert_int_equal(names.addresses.count, elf_addrs.count);
	assert_string_equal(names.frames.items[0].name, "note_load_bias");
	assert_true(text_ends_with(names.frames.items[0].file, "/" __FILE__));
	assert_true(names.frames.count > elf_addrs.count + 100);
	symbolizer_destroy(symbolizer);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(five_thousand_files_stay_within_the_budget_and_leave_nothing_open),
		folder_test(bad_file_or_a_dead_worker_costs_no_other_file),
		cmocka_unit_test(all_of_this_programs_code_can_be_asked_about),
	};

	if (argc > 1)
		symbolizer_worker_main(argc, argv);
	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
