#include "capture/waiting_room.h"

#include "base/clock.h"
#include "tests/unit/check.h"

static struct process process;
static struct pending_sample arriving = { .process = &process, .sample.first_ns = 7 };

static size_t fill(struct waiting_room *room, uint32_t cause)
{
	size_t count = 0;

	while (waiting_room_enter(room, &arriving, cause))
		count++;
	return count;
}

static void empty(struct waiting_room *room)
{
	while (room->samples.first)
		waiting_room_leave(room,
				   LIST_ITEM(room->samples.first, struct pending_sample, link));
	assert_int_equal(room->bytes + room->bytes_by_cause.count + process.pins, 0);
	assert_int_equal(waiting_room_oldest_ns(room), NO_DEADLINE);
	waiting_room_free(room);
}

TEST(a_stalled_file_leaves_room_for_the_others)
{
	struct waiting_room room = { .max_bytes = 100 * sizeof(arriving) };

	assert_int_equal(fill(&room, 1), 80);
	assert_int_equal(fill(&room, 3), 16);
	assert_int_equal(fill(&room, 2), 3);
	assert_int_equal(process.pins, 99);
	assert_int_equal(waiting_room_oldest_ns(&room), 7);
	empty(&room);
}

TEST(listings_leave_most_of_the_room_to_rules)
{
	struct waiting_room room = { .max_bytes = 100 * sizeof(arriving) };

	assert_int_equal(fill(&room, CAUSE_LISTING), 20);
	assert_int_equal(fill(&room, 1), 64);
	empty(&room);
}

TEST(a_waiting_sample_keeps_its_stack_and_may_change_its_cause)
{
	struct waiting_room room = { .max_bytes = 100 * sizeof(arriving) };
	struct stack_page_record page = { .address = 0x5000 };
	struct pending_sample sample = {
		.process = &process, .sample = { .stack_pages = &page, .stack_page_count = 1 }
	};
	struct pending_sample *kept = waiting_room_enter(&room, &sample, 1);

	page.address = 0;
	assert_ptr_equal(waiting_room_enter(&room, kept, 2), kept);
	assert_int_equal(kept->sample.stack_pages[0].address, 0x5000);
	fill(&room, 3);
	assert_null(waiting_room_enter(&room, kept, 3));
	empty(&room);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stalled_file_leaves_room_for_the_others),
		cmocka_unit_test(listings_leave_most_of_the_room_to_rules),
		cmocka_unit_test(a_waiting_sample_keeps_its_stack_and_may_change_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
