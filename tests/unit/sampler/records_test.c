#include "sampler/records.h"

#include "tests/unit/check.h"

static struct {
	size_t pages;
	__u64 first_page;
	size_t interpreted;
} seen;

static void take(void *context, const struct sample *sample)
{
	(void)context;
	seen.pages = sample->stack_page_count;
	seen.first_page = seen.pages ? sample->stack_pages[0].address : 0;
	seen.interpreted = sample->interpreted.count;
}

static __u16 source;
static struct record_reader reader = { .sink.take = take };

static void send_parts(__u32 cpu, __u64 time_ns, size_t page_count)
{
	static struct interpreted_record interpreted = { .frame_count = MAX_INTERPRETED_FRAMES };
	static struct stack_page_record page;

	for (size_t i = 1; i <= page_count; i++) {
		page.header = (struct record_header){ RECORD_STACK_PAGE, source, cpu, time_ns };
		page.address = i * STACK_PAGE_BYTES;
		assert_false(record_reader_take(&reader, &page.header));
	}
	interpreted.header = (struct record_header){ RECORD_INTERPRETED, source, cpu, time_ns };
	assert_false(record_reader_take(&reader, &interpreted.header));
}

static void send_sample(__u32 cpu, __u64 time_ns)
{
	static struct sample_record record;

	record.header = (struct record_header){ RECORD_SAMPLE, source, cpu, time_ns };
	assert_true(record_reader_take(&reader, &record.header));
}

TEST(parts_that_are_sent_twice_count_once)
{
	send_parts(0, 10, 3);
	send_parts(0, 10, 2);
	send_sample(0, 10);
	assert_int_equal(seen.interpreted, MAX_INTERPRETED_FRAMES);
	assert_int_equal(seen.pages, 2);
	assert_int_equal(seen.first_page, STACK_PAGE_BYTES);
	record_reader_free(&reader);
}

TEST(a_sample_gets_no_parts_of_another_cpu_or_time)
{
	send_parts(0, 10, 3);
	send_parts(1, 20, 5);
	send_sample(0, 20);
	assert_int_equal(seen.pages + seen.interpreted, 0);
	send_sample(1, 20);
	assert_int_equal(seen.pages, 5);
	record_reader_free(&reader);
}

TEST(a_source_that_interrupts_another_keeps_its_parts_apart)
{
	send_parts(0, 10, 3);
	source = 1;
	send_parts(0, 11, 5);
	send_sample(0, 11);
	assert_int_equal(seen.pages, 5);
	source = 0;
	send_sample(0, 10);
	assert_int_equal(seen.pages, 3);
	record_reader_free(&reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_that_are_sent_twice_count_once),
		cmocka_unit_test(a_sample_gets_no_parts_of_another_cpu_or_time),
		cmocka_unit_test(a_source_that_interrupts_another_keeps_its_parts_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
