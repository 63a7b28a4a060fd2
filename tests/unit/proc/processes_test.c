// The events are made up. Where /proc is asked, it is about this very process.
#include "proc/processes.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "proc/procfs.h"
#include "tests/unit/check.h"

#define NO_SUCH_PID 0x7ffffff0
#define PAGE 4096

static struct processes *processes;
static unsigned changes;
static VEC(struct process_event) unread;
static struct code_search awaited;
static struct mapping *found_later;

static void count_change(void *context, uint32_t pid)
{
	(void)context;
	changes += pid != 0;
}

static size_t read_events(void *context, uint64_t until_ns)
{
	size_t count = until_ns ? unread.count : 0;

	(void)context;
	VEC_FOREACH(event, &unread)
		processes_apply(processes, event);
	VEC_FREE(&unread);
	return count;
}

static void take_listing(void *context, struct process *process)
{
	(void)context;
	found_later = processes_find_code(processes, process, &awaited);
}

static int set_up(__attribute__((unused)) void **state)
{
	changes = 0;
	return processes_create(&(struct processes_options){ .max_bytes = MIB,
							     .follow_all = true,
							     .changed = count_change,
							     .read_events = read_events,
							     .listed = take_listing },
				&processes, NULL);
}

static int tear_down(__attribute__((unused)) void **state)
{
	processes_destroy(processes);
	return 0;
}

static struct process_event mapping_event(uint32_t pid, uint64_t inode, uint64_t start,
					  uint64_t time_ns)
{
	return (struct process_event){
		EVENT_MAP, time_ns, pid, 0, { start, start + PAGE, 0, 1, inode, .path = "/lib" }
	};
}

static void map(uint32_t pid, uint64_t inode, uint64_t start, uint64_t time_ns)
{
	struct process_event event = mapping_event(pid, inode, start, time_ns);

	processes_apply(processes, &event);
}

static void happen(int type, uint32_t pid, uint32_t parent_pid, uint64_t time_ns)
{
	processes_apply(processes,
			&(struct process_event){ type, time_ns, pid, parent_pid, { 0 } });
}

static struct process *sample(uint32_t pid, uint64_t exec_id, uint64_t time_ns)
{
	struct process_status status = { 0 };

	procfs_read_status((uint32_t)getpid(), &status);
	return processes_find(processes,
			      &(struct sampled_task){ .pid = pid,
						      .tid = pid,
						      .time_ns = time_ns,
						      .exec_id = exec_id,
						      .start_stack = status.start_stack });
}

static uint64_t inode_at(const struct process *process, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping = process_code_find(&process->code, address, time_ns);

	return mapping ? mapping->source->region.inode : 0;
}

// If one has been promised.
static void wait_for_listing(void)
{
	while (awaited.may_wait) {
		poll(&(struct pollfd){ processes_fd(processes), POLLIN, 0 }, 1, -1);
		processes_collect(processes);
	}
}

static struct mapping *find_code(struct process *process, const void *code)
{
	awaited = (struct code_search){ (uintptr_t)code, monotonic_ns(), 0, true, false };
	found_later = processes_find_code(processes, process, &awaited);
	wait_for_listing();
	return found_later;
}

// Every other page is code.
static char *map_many(size_t count)
{
	char *pages = mmap(NULL, 2 * count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < count; i++)
		assert_int_equal(mprotect(pages + 2 * i * PAGE, PAGE, PROT_READ | PROT_EXEC), 0);
	return pages;
}

TEST(a_fork_has_what_its_unsampled_parent_had_mapped_by_then_and_no_more)
{
	happen(EVENT_EXEC, NO_SUCH_PID, 0, 10);
	map(NO_SUCH_PID, 1, 0x1000, 20);
	happen(EVENT_FORK, NO_SUCH_PID + 1, NO_SUCH_PID, 30);
	map(NO_SUCH_PID, 2, 0x1000, 40);
	assert_int_equal(inode_at(sample(NO_SUCH_PID + 1, 8, 50), 0x1000, 50), 1);
	assert_int_equal(inode_at(sample(NO_SUCH_PID, 7, 50), 0x1000, 50), 2);
}

TEST(a_fork_inherits_code_and_an_exec_starts_anew)
{
	happen(EVENT_EXEC, NO_SUCH_PID, 0, 10);
	map(NO_SUCH_PID, 1, 0x1000, 20);
	happen(EVENT_FORK, NO_SUCH_PID + 1, NO_SUCH_PID, 30);
	happen(EVENT_EXEC, NO_SUCH_PID + 1, 0, 50);
	map(NO_SUCH_PID + 1, 2, 0x1000, 60);
	assert_int_equal(inode_at(sample(NO_SUCH_PID + 1, 8, 70), 0x1000, 70), 2);
	assert_int_equal(inode_at(sample(NO_SUCH_PID + 1, 7, 40), 0x1000, 40), 1);
	assert_int_equal(inode_at(sample(NO_SUCH_PID, 6, 70), 0x1000, 70), 1);
}

TEST(after_a_gap_a_process_that_is_gone_is_not_guessed_at)
{
	happen(EVENT_EXEC, NO_SUCH_PID, 0, 10);
	map(NO_SUCH_PID, 1, 0x1000, 20);
	happen(EVENT_GAP, 0, 0, 30);
	assert_int_equal(inode_at(sample(NO_SUCH_PID, 7, 25), 0x1000, 25), 1);
	assert_int_equal(inode_at(sample(NO_SUCH_PID, 7, 35), 0x1000, 35), 0);
}

TEST(a_gap_costs_an_unchanged_process_neither_its_table_nor_its_code)
{
	struct process *process = sample((uint32_t)getpid(), 7, monotonic_ns());

	changes = 0;
	happen(EVENT_GAP, 0, 0, monotonic_ns());
	assert_null(process_code_find(&process->code, (uintptr_t)set_up, monotonic_ns()));
	assert_non_null(find_code(process, (const void *)set_up));
	assert_int_equal(changes, 0);
}

TEST(a_flood_of_mappings_takes_little_memory_and_leaves_none_stale)
{
	happen(EVENT_EXEC, NO_SUCH_PID, 0, 10);
	for (uint64_t i = 1; i <= 100000; i++)
		map(NO_SUCH_PID, i, i * PAGE, 10 + i);
	struct process *process = sample(NO_SUCH_PID, 7, 200000);

	assert_in_range(process_code_memory(&process->code), 1, MIB / 3);
	assert_int_equal(inode_at(process, PAGE, 200000), 1);
	assert_false(process_code_is_known_at(&process->code, 200000));
	map(NO_SUCH_PID, 2, PAGE, 300000);
	assert_int_equal(inode_at(process, PAGE, 299999), 1);
	assert_int_equal(inode_at(process, PAGE, 300000), 0);
}

TEST(a_long_list_is_read_in_the_background_and_only_what_samples_need_is_kept)
{
	char *pages = map_many(5000);
	struct process *process = sample((uint32_t)getpid(), 7, monotonic_ns());

	assert_non_null(process->code.listing);
	assert_int_equal(find_code(process, pages + 200L * PAGE)->start,
			 (uintptr_t)pages + 200L * PAGE);
	assert_non_null(find_code(process, (const void *)set_up));
	assert_null(find_code(process, pages + PAGE));
	assert_int_equal(process->code.space->current.count, 2);

	// What is mapped anew during the reading may be in the list as it was before.
	awaited =
		(struct code_search){ .process_addr = (uintptr_t)pages, .time_ns = monotonic_ns() };
	processes_find_code(processes, process, &awaited);
	VEC_PUSH(&unread, mapping_event((uint32_t)getpid(), 9, (uintptr_t)pages, monotonic_ns()));
	wait_for_listing();
	assert_null(process_code_find(&process->code, (uintptr_t)pages, monotonic_ns()));
	munmap(pages, 2L * 5000 * PAGE);
}

#define WITH_PROCESSES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_PROCESSES(a_fork_inherits_code_and_an_exec_starts_anew),
		WITH_PROCESSES(a_fork_has_what_its_unsampled_parent_had_mapped_by_then_and_no_more),
		WITH_PROCESSES(after_a_gap_a_process_that_is_gone_is_not_guessed_at),
		WITH_PROCESSES(a_gap_costs_an_unchanged_process_neither_its_table_nor_its_code),
		WITH_PROCESSES(a_flood_of_mappings_takes_little_memory_and_leaves_none_stale),
		WITH_PROCESSES(
			a_long_list_is_read_in_the_background_and_only_what_samples_need_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
