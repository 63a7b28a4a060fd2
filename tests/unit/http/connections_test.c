#include "http/connections.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/unit/check.h"

TEST(a_reply_that_nobody_reads_makes_way_but_not_at_once)
{
	struct connections connections = { .max_reply_bytes = 100 };
	int fds[2];
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	struct connection *slow = connections_add(&connections, fds[0]);

	assert_true(connections_make_room(&connections, 1000));
	connections_note_reply(&connections, slow, 80);
	assert_true(connections_make_room(&connections, 20));
	slow->progress_ns += 3600 * NS_PER_SEC;
	assert_false(connections_make_room(&connections, 21));
	slow->progress_ns = 0;
	assert_true(connections_make_room(&connections, 21));
	assert_int_equal(read(fds[1], &byte, 1), 0);
	connections_note_reply(&connections, slow, 0);
	connections_remove(&connections, slow);
	assert_int_equal(connections.count + connections.reply_bytes, 0);
	assert_int_equal(connections.cut_off, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reply_that_nobody_reads_makes_way_but_not_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
