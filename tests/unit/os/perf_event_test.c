#include "os/perf_event.h"

#include "tests/unit/check.h"

static struct {
	struct perf_event_mmap_page control;
	uint8_t data[64];
} memory = { .control = { .data_offset = sizeof(memory.control), .data_size = 64 } };

// Writes a record of 24 bytes, as the kernel would.
static void write_record(uint64_t number)
{
	const struct {
		struct perf_event_header header;
		uint64_t words[2];
	} record = { { PERF_RECORD_LOST, 0, sizeof(record) }, { number, ~number } };

	for (size_t done = 0; done < sizeof(record); done += 8)
		memcpy(memory.data + (memory.control.data_head + done) % 64,
		       (const uint8_t *)&record + done, 8);
	memory.control.data_head += sizeof(record);
}

TEST(records_come_whole_across_the_wrap_and_stay_until_consumed)
{
	struct perf_ring ring = { -1, &memory.control };
	AUTO_BUFFER struct buffer copy = { 0 };
	struct perf_record record;

	write_record(0);
	for (uint64_t oldest = 0; oldest < 20; oldest++) {
		write_record(oldest + 1);
		struct cursor records = perf_ring_peek(&ring, &copy);

		for (uint64_t number = oldest; number < oldest + 2; number++) {
			assert_true(perf_record_next(&records, &record));
			assert_int_equal(record.header.type, PERF_RECORD_LOST);
			assert_int_equal(CURSOR_READ(&record.body, uint64_t), number);
			assert_int_equal(CURSOR_READ(&record.body, uint64_t), ~number);
			assert_int_equal(record.body.left, 0);
		}
		assert_false(perf_record_next(&records, &record));
		perf_ring_consume(&ring, 24);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_whole_across_the_wrap_and_stay_until_consumed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
