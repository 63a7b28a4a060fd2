#include "agent/clients.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/unit/check.h"

TEST(a_reply_that_nobody_reads_makes_way_but_not_at_once)
{
	struct clients clients = { .max_reply_bytes = 100 };
	int fds[2];
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	struct client *slow = clients_add(&clients, fds[0]);

	assert_true(clients_make_room(&clients, 1000));
	clients_note_reply(&clients, slow, 80);
	assert_true(clients_make_room(&clients, 20));
	slow->progress_ns += 3600 * NS_PER_SEC;
	assert_false(clients_make_room(&clients, 21));
	slow->progress_ns = 0;
	assert_true(clients_make_room(&clients, 21));
	assert_int_equal(read(fds[1], &byte, 1), 0);
	clients_note_reply(&clients, slow, 0);
	clients_remove(&clients, slow);
	assert_int_equal(clients.count + clients.reply_bytes, 0);
	assert_int_equal(clients.cut_off, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reply_that_nobody_reads_makes_way_but_not_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
