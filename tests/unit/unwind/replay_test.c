// The test takes snapshots of its own stack and replays them. libgcc's unwinder is the oracle.
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <ucontext.h>
#include <unwind.h>

#include "base/hashmap.h"
#include "base/numbers.h"
#include "tests/unit/unwind/replay.h"
#include "unwind/file_rules.h"
#include "unwind/rule_page.h"

#define FRAME __attribute__((noinline)) static void
// After a call, this keeps it from becoming a jump.
#define STAY() asm volatile("" ::: "memory")

struct code_mapping {
	uint64_t start, end, file_offset;
	struct file_rules *rules;
};

// A mapping's index is its module id.
static VEC(struct code_mapping) mappings;
static struct hashmap rule_pages;

static struct {
	struct registers registers;
	struct stack_page_record pages[MAX_STACK_PAGES];
	size_t page_count;
	uint64_t oracle[MAX_USER_FRAMES]; // look-up addresses
	size_t oracle_count;
} taken;

static int add_mappings(struct dl_phdr_info *module, __attribute__((unused)) size_t size,
			__attribute__((unused)) void *context)
{
	for (const Elf64_Phdr *segment = module->dlpi_phdr;
	     segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
		uint64_t start = module->dlpi_addr + segment->p_vaddr;
		struct elf_file *file = NULL;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		int fd = open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY);

		// The vDSO is in no file, and on none of these stacks.
		if (fd >= 0 && !elf_file_create(fd, &file, NULL))
			VEC_PUSH(&mappings, { start, start + segment->p_memsz, segment->p_offset,
					      file_rules_create(file, NULL) });
	}
	return 0;
}

static __u64 find_frame(__attribute__((unused)) void *context, __u64 process_addr,
			__attribute__((unused)) enum stack_end *why)
{
	VEC_FOREACH(mapping, &mappings) {
		if (process_addr >= mapping->start && process_addr < mapping->end)
			return file_frame((__u32)(mapping - mappings.items),
					  process_addr - mapping->start + mapping->file_offset);
	}
	return 0;
}

static uint64_t address_of(__u64 frame)
{
	const struct code_mapping *mapping = &mappings.items[frame_module_id(frame)];

	return mapping->start + frame_file_offset(frame) - mapping->file_offset;
}

static int no_debug_file(__attribute__((unused)) int debug_dir,
			 __attribute__((unused)) const char *path)
{
	return -ENOENT;
}

static const struct frame_rule *find_rule(__attribute__((unused)) void *context, __u64 frame)
{
	if (!hashmap_get(&rule_pages, frame_page(frame))) {
		const struct debug_search search = { .binary_path = "/", .open = no_debug_file };
		AUTO_BUFFER struct buffer bytes = { 0 };

		file_rules_write_page(mappings.items[frame_module_id(frame)].rules,
				      frame_file_offset(frame - frame % RULE_PAGE_BYTES), &search,
				      &bytes);
		hashmap_put(&rule_pages, frame_page(frame),
			    rule_page_parse(bytes.items, bytes.count));
	}
	return rule_page_find(hashmap_get(&rule_pages, frame_page(frame)), frame % RULE_PAGE_BYTES);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame,
				      __attribute__((unused)) void *context)
{
	int is_interrupted = 0;
	uint64_t pc = _Unwind_GetIPInfo(frame, &is_interrupted);

	if (!pc || taken.oracle_count == ARRAY_LEN(taken.oracle))
		return _URC_END_OF_STACK;
	taken.oracle[taken.oracle_count++] = pc - !is_interrupted;
	return _URC_NO_REASON;
}

// Reads through /proc, since the sanitizers object to parts of a stack.
FRAME snapshot(void)
{
	static const __u8 order[] = { SIGNAL_FRAME_ORDER };
	static ucontext_t context;
	AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY);

	getcontext(&context);
#ifdef SONDE_X86_64
	const __u64 *saved = (const __u64 *)context.uc_mcontext.gregs;
#else
	const __u64 *saved = context.uc_mcontext.regs;
#endif
	registers_set_all(&taken.registers, saved[ARRAY_LEN(order)], saved, order);
	for (taken.page_count = 0; taken.page_count < MAX_STACK_PAGES; taken.page_count++) {
		struct stack_page_record *page = &taken.pages[taken.page_count];

		page->address = first_stack_page(taken.registers.values[REGISTER_SP]) +
				taken.page_count * STACK_PAGE_BYTES;
		if (pread(memory, page->bytes, STACK_PAGE_BYTES, (off_t)page->address) <= 0)
			break;
	}
	taken.oracle_count = 0;
	_Unwind_Backtrace(note_frame, NULL);
}

// `chain` has functions from the leaf on, and ends in null. Others may lie between them.
static const struct stack_walk *assert_replays(enum stack_end end, void *const *chain)
{
	static struct stack_walk walk;
	const struct replay replay = { taken.registers,
				       { .pages = taken.pages, .page_count = taken.page_count },
				       { .find_frame = find_frame, .find_rule = find_rule } };

	assert_true(assert_walks_agree(&replay, &walk));
	assert_int_equal(walk.end, end);
	assert_int_equal(walk.frame_count, taken.oracle_count);
	for (size_t depth = 0; depth < walk.frame_count; depth++) {
		uint64_t address = address_of(walk.frames[depth]);
		__u64 oracle_frame = find_frame(NULL, taken.oracle[depth], NULL);

		// The oracle's leaf is at another call in snapshot().
		if (depth)
			assert_int_equal(address, taken.oracle[depth] +
							  (find_rule(NULL, oracle_frame)->flags &
							   RULE_ENTERED_BY_RETURN));
		chain += *chain && _Unwind_FindEnclosingFunction((void *)(address + 1)) == *chain;
	}
	assert_null(*chain);
	return &walk;
}

#define ASSERT_REPLAYS(end, ...) assert_replays(end, (void *[]){ snapshot, __VA_ARGS__, NULL })

int main(void);

FRAME inner(void)
{
	snapshot();
	STAY();
}

FRAME outer(void)
{
	inner();
	STAY();
}

TEST(ordinary_calls)
{
	outer();
	ASSERT_REPLAYS(END_COMPLETE, inner, outer, ordinary_calls, main);
}

static volatile int calls_left;

FRAME recurse(void) // NOLINT(misc-no-recursion)
{
	if (--calls_left)
		recurse();
	else
		snapshot();
	STAY();
}

TEST(recursion_is_whole_up_to_the_depth_limit)
{
	calls_left = 300;
	recurse();
	size_t other_frames = ASSERT_REPLAYS(END_COMPLETE, recurse, main)->frame_count - 300;

	calls_left = (int)(MAX_USER_FRAMES - other_frames);
	recurse();
	assert_int_equal(ASSERT_REPLAYS(END_COMPLETE, recurse, main)->frame_count, MAX_USER_FRAMES);
	calls_left = (int)(MAX_USER_FRAMES - other_frames + 1);
	recurse();
	assert_int_equal(ASSERT_REPLAYS(END_DEPTH_LIMIT, recurse)->frame_count, MAX_USER_FRAMES);
}

FRAME on_signal(__attribute__((unused)) int number)
{
	snapshot();
	STAY();
}

TEST(signal_handler)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	raise(SIGUSR1);
	ASSERT_REPLAYS(END_COMPLETE, on_signal, signal_handler, main);
}

static jmp_buf way_out;

__attribute__((noreturn)) FRAME never_returns(void)
{
	snapshot();
	longjmp(way_out, 1);
}

FRAME ends_in_call(void)
{
	never_returns();
}

TEST(call_that_never_returns)
{
	void (*volatile call)(void) = ends_in_call;

	if (!setjmp(way_out))
		call();
	ASSERT_REPLAYS(END_COMPLETE, never_returns, ends_in_call, call_that_never_returns, main);
}

TEST(coroutine_ends_at_its_entry)
{
	static char stack[256 * KIB];
	static ucontext_t coroutine, caller;

#ifndef SONDE_X86_64
	skip(); // only there is glibc's entry known
#endif
	taken.page_count = 0;
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, outer, 0);
	getcontext(&caller);
	STAY();
	if (!taken.page_count)
		setcontext(&coroutine);
	assert_int_equal(ASSERT_REPLAYS(END_COMPLETE, inner, outer)->frame_count, 4);
}

// With both of these, gcc on x86-64 finds the caller's frame through a pointer that it has saved.
FRAME realigned(void)
{
	static volatile size_t size = 100;
	char aligned[64] __attribute__((aligned(64)));

	asm volatile("" : : "r"(aligned), "r"(__builtin_alloca(size)) : "memory");
	inner();
	STAY();
}

TEST(realigned_stack)
{
	realigned();
	ASSERT_REPLAYS(END_COMPLETE, inner, realigned, realigned_stack, main);
}

static int compare_and_snapshot(const void *a, const void *b)
{
	if (!--calls_left)
		snapshot();
	return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(callback_from_the_c_library)
{
	int numbers[64];

	for (int i = 0; i < 64; i++)
		numbers[i] = i * 37 % 64;
	calls_left = 100;
	qsort(numbers, ARRAY_LEN(numbers), sizeof(*numbers), compare_and_snapshot);
	ASSERT_REPLAYS(END_COMPLETE, compare_and_snapshot, callback_from_the_c_library, main);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_calls),
		cmocka_unit_test(recursion_is_whole_up_to_the_depth_limit),
		cmocka_unit_test(signal_handler),
		cmocka_unit_test(call_that_never_returns),
		cmocka_unit_test(coroutine_ends_at_its_entry),
		cmocka_unit_test(realigned_stack),
		cmocka_unit_test(callback_from_the_c_library),
	};

	dl_iterate_phdr(add_mappings, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
