// The samples are of this very process, and the rules worker is this program again.
#include "capture/resolver.h"

#include <poll.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "proc/procfs.h"
#include "tests/unit/check.h"
#include "unwind/rule_worker.h"

#define NO_SUCH_PID 0x7ffffff0

static union table_slot slots[1024];
static struct row_block blocks[4096];
static struct rule rules[4096];
static const struct sampler_options plan = { .unwind_mode = UNWIND_AUTO, .trace_depth = 127 };
static struct runtimes runtimes;
static struct resolver_parts parts;
static struct resolver *resolver;

// What has come out, with its user frames.
static struct sample results[RUNTIME_COUNT];
static __u64 frames[ARRAY_LEN(results)][8];
static size_t result_count;

static void take_final(void *context, const struct sample *sample)
{
	(void)context;
	memcpy(frames[result_count], sample->user.items,
	       MIN(sample->user.count, 8) * sizeof(__u64));
	results[result_count++] = *sample;
}

static bool link_nothing(void *context, const char *map, const void *key, const void *value)
{
	(void)value;
	return !context && map && key;
}

static void drop_table(__attribute__((unused)) void *context, uint32_t pid)
{
	tables_remove_process(parts.tables, pid);
}

static size_t read_no_events(__attribute__((unused)) void *context,
			     __attribute__((unused)) uint64_t until_ns)
{
	return 0;
}

static int set_up(__attribute__((unused)) void **state)
{
	const struct kernel_tables kernel = { { slots, ARRAY_LEN(slots) },
					      { blocks, ARRAY_LEN(blocks) },
					      { rules, ARRAY_LEN(rules) },
					      .max_processes = 8,
					      .max_pages = 64,
					      .link = link_nothing };

	result_count = 0;
	runtimes = (struct runtimes){ 0 };
	parts = (struct resolver_parts){ &plan,
					 tables_create(&kernel),
					 .files = files_create(MAX_MODULE_ID),
					 .runtimes = &runtimes,
					 .max_waiting_bytes = MIB,
					 .take_final = take_final };
	const struct processes_options following = { parts.files, .follow_all = true,
						     .changed = drop_table,
						     .read_events = read_no_events };
	int ret = processes_create(&following, &parts.processes, NULL) ?: rule_store_create(&(struct rule_store_options){ .cache_bytes = 16 * MIB }, &parts.rules, NULL) ?: runtimes_start(&runtimes, NULL);

	runtimes.host.processes = parts.processes;
	parts.finder = code_finder_create(&runtimes.host);
	resolver = resolver_create(&parts);
	return ret;
}

static int tear_down(__attribute__((unused)) void **state)
{
	resolver_abandon(resolver);
	rule_store_destroy(parts.rules);
	resolver_destroy(resolver);
	runtimes_free(&runtimes);
	code_finder_destroy(parts.finder);
	processes_destroy(parts.processes);
	files_destroy(parts.files);
	tables_destroy(parts.tables);
	return 0;
}

// A first sample, taken at the entry of set_up(), whose return address is null.
static void take_unfinished(void)
{
	static struct sample_record record;
	struct stack_page_record page = { .address = 0x7000 };
	struct process_status status = { 0 };
	uint32_t pid = (uint32_t)getpid();

	procfs_read_status(pid, &status);
	record = (struct sample_record){
		.header.time_ns = monotonic_ns() + NS_PER_SEC,
		.key = { { 7, status.start_stack, .pid = pid, .tid = pid },
			 .flags = SAMPLE_UNFINISHED | SAMPLE_WANTS_TABLE },
		.weight = 10,
		.registers = { (uintptr_t)set_up, ALL_REGISTERS, .values[REGISTER_SP] = 0x7800 },
		.kernel_frame_count = 1,
		.frames = { 0xffffffff81000000 },
	};
	struct sample sample = sample_of_record(&record);

	sample.stack_pages = &page;
	sample.stack_page_count = 1;
	resolver_take(resolver, &sample);
	memset(&record, 0, sizeof(record));
}

TEST(a_sample_waits_for_its_rules_and_the_kernel_then_has_them)
{
	take_unfinished();
	take_unfinished();
	assert_int_equal(result_count, 0);
	assert_true(tables_have_process(parts.tables, (__u32)getpid()));
	while (resolver_oldest_ns(resolver) != NO_DEADLINE) {
		poll(&(struct pollfd){ rule_store_fd(parts.rules), POLLIN, 0 }, 1, -1);
		rule_store_collect(parts.rules);
	}
	assert_int_equal(result_count, 2);
	assert_true(tables_have_page(parts.tables, frame_page(frames[0][0])));
	take_unfinished();
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(results[i].end, END_BAD_RETURN_ADDRESS);
		assert_int_equal(results[i].walker, WALKER_USERSPACE);
		assert_true(results[i].weight == 10 && results[i].kernel.count == 1 &&
			    results[i].user.count == 1);
	}
}

TEST(a_sample_that_cannot_wait_keeps_its_leaf_and_says_why_it_was_cut)
{
	take_unfinished();
	resolver_abandon(resolver);
	assert_int_equal(result_count, 1);
	assert_int_equal(results[0].end, END_COPY_BUDGET);
	assert_int_equal(frame_kind(frames[0][0]), FRAME_FILE);
}

TEST(a_pc_cannot_pass_for_a_frame_of_a_runtime)
{
	for (enum runtime_index runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		resolver_take(
			resolver,
			&(struct sample){ .owner = { 7, .pid = NO_SUCH_PID },
					  .count = 1,
					  .user = { (__u64[]){ runtime_frame(runtime, 99) }, 1 },
					  .end = END_TIME_BUDGET });
		assert_int_equal(frames[runtime][0], unmapped_frame(99));
	}
}

static void happen(int type, uint64_t inode, uint64_t time_ns)
{
	processes_apply(parts.processes,
			&(struct process_event){
				type,
				time_ns,
				NO_SUCH_PID,
				0,
				{ 0x5000, 0x6000, 0, 1, inode, .path = inode ? "/gone" : "" } });
}

TEST(counts_from_after_code_was_replaced_are_cut_there)
{
	happen(EVENT_EXEC, 0, 10);
	happen(EVENT_MAP, 0, 20);
	uint32_t generation = processes_latest(parts.processes, NO_SUCH_PID)->code.space->version;

	happen(EVENT_MAP, 9, 175);
	resolver_take(resolver,
		      &(struct sample){ .owner = { 7, .pid = NO_SUCH_PID },
					.count = 101,
					.weight = 1010,
					.first_ns = 100,
					.last_ns = 200,
					.generation = generation,
					.user = { (__u64[]){ file_frame(1, 0), 0x5100 }, 2 } });
	assert_int_equal(result_count, 2);
	assert_true(results[0].end == END_STALE_MAPPING && results[0].user.count == 1);
	assert_true(results[0].count == 26 && results[0].weight == 260 &&
		    results[0].first_ns == 175);
	assert_true(results[1].end == END_COMPLETE && results[1].user.count == 2);
	assert_true(results[1].count == 75 && results[1].weight == 750);
}

TEST(a_chain_of_frame_pointers_ends_where_there_is_no_code)
{
	happen(EVENT_EXEC, 0, 10);
	happen(EVENT_MAP, 0, 20);
	resolver_take(
		resolver,
		&(struct sample){ .owner = { 7, .pid = NO_SUCH_PID },
				  .count = 1,
				  .first_ns = 30,
				  .last_ns = 30,
				  .flags = SAMPLE_FRAME_POINTERS,
				  .user = { (__u64[]){ 0x5100, 0x6000, 0x9999, 0x5200 }, 4 } });
	assert_int_equal(results[0].end, END_FRAME_POINTERS);
	assert_int_equal(results[0].user.count, 2);
	assert_int_equal(frames[0][1], 0x5fff);
}

#define WITH_RESOLVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		WITH_RESOLVER(a_sample_waits_for_its_rules_and_the_kernel_then_has_them),
		WITH_RESOLVER(a_sample_that_cannot_wait_keeps_its_leaf_and_says_why_it_was_cut),
		WITH_RESOLVER(a_pc_cannot_pass_for_a_frame_of_a_runtime),
		WITH_RESOLVER(counts_from_after_code_was_replaced_are_cut_there),
		WITH_RESOLVER(a_chain_of_frame_pointers_ends_where_there_is_no_code),
	};

	if (argc > 1)
		rule_worker_main(argc, argv, NULL, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
