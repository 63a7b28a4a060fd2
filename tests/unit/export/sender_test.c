// The sender against a made-up server and clock, with a real spool.
#include "export/sender.h"

#include "export/exporter_list.h"
#include "format/pprof.h"
#include "push.pb-c.h"
#include "tests/unit/files.h"
#include "tests/unit/format/example.h"

#define MAX_WINDOWS 1200
#define INTERVAL_NS (10 * NS_PER_SEC)

// The services of a window, by their names' first letters.
enum {
	A,
	B,
	C,
	SERVICE_COUNT
};

static struct world {
	struct sender sender;
	uint64_t now_ns;
	int window_count;

	// The status that the server has for one series. Like Pyroscope, it keeps those with 200.
	long (*judge)(int window, int service);
	long proxy_status; // unless 0, the answer to every request
	size_t max_series; // unless 0, a request with more gets 413
	uint64_t request_count;
	int kept[MAX_WINDOWS][SERVICE_COUNT];
} world;

// In place of the C library's, with which thousands of windows would take many seconds.
int fsync(__attribute__((unused)) int fd)
{
	return 0;
}

// In place of the C library's, so that hours pass at once.
int clock_gettime(__attribute__((unused)) clockid_t clock_id, struct timespec *tp)
{
	*tp = (struct timespec){ (time_t)(world.now_ns / NS_PER_SEC),
				 (long)(world.now_ns % NS_PER_SEC) };
	return 0;
}

static long take_series(const Pyroscope__Series *series)
{
	const ProtobufCBinaryData *pprof = &series->profiles[0]->pprof;
	AUTO_DESTROY(profile) struct profile *profile = NULL;

	assert_int_equal(pprof_read(pprof->data, pprof->len, &profile, NULL), 0);
	assert_string_equal(series->labels[1]->name, "service_name");
	int window = (int)((uint64_t)profile->time_ns / INTERVAL_NS);
	int service = series->labels[1]->value[0] - 'a';
	long status = world.judge(window, service);

	if (status == 200)
		world.kept[window][service] += (int)profile_total(profile, 0);
	return status;
}

static struct http_response post(__attribute__((unused)) struct http_client *client,
				 const struct buffer *body)
{
	Pyroscope__PushRequest *request =
		pyroscope__push_request__unpack(NULL, body->count, body->items);
	bool is_too_large = world.max_series && request->n_series > world.max_series;
	long refusal = is_too_large ? 413 : world.proxy_status;
	struct http_response response = { .status = refusal ?: 200 };

	world.request_count++;
	world.now_ns += 3 * NS_PER_MS;
	for (size_t i = 0; !refusal && i < request->n_series; i++) {
		long status = take_series(request->series[i]);

		if (response.status == 200)
			response.status = status;
	}
	const char *text = refusal ? "<h1>No</h1>" : "{\"code\":\"invalid_argument\"}";

	response.body = cursor_over(text, strlen(text));
	pyroscope__push_request__free_unpacked(request, NULL);
	return response;
}

static void start_agent(uint64_t max_spool_bytes)
{
	static struct exporter_ops ops;
	static struct exporter_options options = { &ops,
						   "spool",
						   { "push", .url = "URL" },
						   .spool = { "spool", .owner = FOLDER_NO_OWNER } };

	ops = pyroscope_exporter;
	ops.send = post;
	options.spool.max_bytes = max_spool_bytes;
	memset(&world.sender, 0, sizeof(world.sender));
	world.sender.options = &options;
	assert_int_equal(spool_open(&world.sender.spool, "spool", &options.spool, MIB, NULL), 0);
}

static uint64_t spooled_count(void)
{
	return world.sender.spool.folder.count + world.sender.spool.in_memory;
}

static void stop_agent(void)
{
	sender_finish(&world.sender);
	spool_close(&world.sender.spool);
}

static long accept_all(__attribute__((unused)) int window, __attribute__((unused)) int service)
{
	return 200;
}

static int set_up(void **state)
{
	int ret = enter_new_folder(state);

	memset(&world, 0, sizeof(world));
	world.judge = accept_all;
	start_agent(256 * MIB);
	return ret;
}

static int tear_down(void **state)
{
	stop_agent();
	return leave_folder(state);
}

static void spool_bytes(const struct profile *window, const struct buffer *bytes)
{
	AUTO_FREE struct window_file *file = window_file_create(window, bytes);

	spool_add(&world.sender.spool, file);
}

static void encode(const struct profile *window, struct buffer *bytes)
{
	assert_int_equal(
		parts_encode(&pyroscope_exporter, window, &world.sender.labels, bytes, NULL), 0);
}

// Each service has one sample.
static struct profile *next_window(int service_count)
{
	struct profile *profile = cpu_profile();

	for (int service = 0; service < service_count; service++)
		ADD_STACK(profile, ((char[]){ (char)('a' + service), 0 }), 1, "work", "main");
	profile->time_ns = world.window_count++ * (int64_t)INTERVAL_NS;
	return profile;
}

static void add_window(int service_count)
{
	AUTO_DESTROY(profile) struct profile *window = next_window(service_count);
	AUTO_BUFFER struct buffer bytes = { 0 };

	encode(window, &bytes);
	spool_bytes(window, &bytes);
}

static void run_for(uint64_t ns)
{
	for (uint64_t end_ns = world.now_ns + ns; world.now_ns < end_ns;) {
		uint64_t next_ns = sender_step(&world.sender);

		world.now_ns = MAX(world.now_ns, MIN(next_ns, end_ns));
	}
}

static void run_windows(int count, int service_count)
{
	for (int i = 0; i < count; i++) {
		add_window(service_count);
		run_for(INTERVAL_NS);
	}
}

static void assert_kept(int first_window, int end_window, int service, int times)
{
	for (int window = first_window; window < end_window; window++) {
		if (world.kept[window][service] != times)
			fail_msg("the server has service %d of window %d %d times, not %d", service,
				 window, world.kept[window][service], times);
	}
}

static void assert_all_arrive_once(int service)
{
	run_for(2 * LONGEST_DEFERRAL_NS);
	assert_kept(0, world.window_count, service, 1);
	assert_int_equal(world.sender.spool.results[WINDOW_SENT], world.window_count);
	assert_int_equal(spooled_count(), 0);
	assert_int_equal(world.sender.spool.deferred, 0);
}

static long fail_half(__attribute__((unused)) int window, __attribute__((unused)) int service)
{
	return hash_u64(world.request_count) & 1 ? 503 : 200;
}

TEST(server_that_fails_half_of_all_requests_gets_every_window_once)
{
	world.judge = fail_half;
	run_windows(605, 1);
	assert_all_arrive_once(A);
	assert_in_range(world.sender.answers[ANSWER_SERVER_ERROR], 500, 700);
	assert_int_equal(count_files("spool"), 0);
}

TEST(no_answer_of_a_proxy_costs_a_window)
{
	static const long statuses[] = { 301, 400, 401, 403, 404, 405, 408, 429, 431, 502 };

	for (size_t i = 0; i < ARRAY_LEN(statuses); i++) {
		uint64_t requests_before = world.request_count;

		world.proxy_status = statuses[i];
		run_windows(6, 1);
		assert_in_range(world.request_count - requests_before, 5, 15);
		world.proxy_status = 0;
		assert_all_arrive_once(A);
	}
}

static long fail_first_window(int window, __attribute__((unused)) int service)
{
	return window ? 200 : 500;
}

TEST(window_that_the_server_fails_on_waits_and_holds_up_no_other)
{
	world.judge = fail_first_window;
	run_windows(100, 1);
	assert_kept(1, 100, A, 1);
	assert_int_equal(count_files("spool"), 1);
	assert_in_range(world.sender.answers[ANSWER_SERVER_ERROR], 10, 25);
	world.judge = accept_all;
	assert_all_arrive_once(A);
}

static long reject_first_b(int window, int service)
{
	return !window && service == B ? 400 : 200;
}

TEST(invalid_window_is_dropped_and_its_valid_series_are_not_sent_again)
{
	world.judge = reject_first_b;
	run_windows(2, 2);
	assert_kept(0, 2, A, 1);
	assert_int_equal(world.request_count, 2);
	assert_int_equal(world.sender.spool.results[WINDOW_REJECTED], 1);
	assert_int_equal(world.sender.spool.results[WINDOW_SENT], 1);
	assert_int_equal(count_files("spool"), 0);
}

TEST(request_that_is_too_large_is_split)
{
	world.max_series = 2;
	run_windows(2, 3);
	for (int service = A; service <= C; service++)
		assert_all_arrive_once(service);
}

TEST(single_profile_that_is_too_large_is_dropped)
{
	world.proxy_status = 413;
	run_windows(1, 1);
	assert_int_equal(world.sender.spool.results[WINDOW_REJECTED], 1);
	assert_int_equal(count_files("spool"), 0);
}

static long throttle_a(__attribute__((unused)) int window, int service)
{
	return service == A ? 429 : 200;
}

// More windows wait than the store's folder would keep in memory.
TEST(throttled_series_waits_for_hours_and_holds_up_no_other)
{
	world.judge = throttle_a;
	run_windows(1100, 3);
	// Nothing tells the agent that the server kept a part of the first request.
	assert_kept(0, 1, B, 2);
	assert_kept(1, 1100, B, 1);
	assert_kept(1, 1100, C, 1);
	assert_int_equal(world.sender.spool.deferred, 1100);
	assert_in_range(world.request_count, 1100, 1200);
	world.judge = accept_all;
	assert_all_arrive_once(A);
	assert_kept(1, 1100, B, 1);
}

TEST(restart_sends_only_the_series_that_were_throttled)
{
	world.judge = throttle_a;
	run_windows(20, 2);
	stop_agent();
	start_agent(256 * MIB);
	run_windows(1, 2);
	assert_kept(1, 21, B, 1);
	world.judge = accept_all;
	assert_all_arrive_once(A);
	assert_kept(1, 21, B, 1);
}

static long throttle_a_and_c(__attribute__((unused)) int window, int service)
{
	return service == B ? 200 : 429;
}

TEST(new_series_that_is_throttled_does_not_repeat_the_others)
{
	world.judge = throttle_a_and_c;
	run_windows(3, 2);
	run_windows(3, 3);
	assert_kept(1, 6, B, 1);
	world.judge = throttle_a;
	run_for(2 * LONGEST_DEFERRAL_NS);
	assert_kept(3, 6, C, 1);
}

TEST(throttled_windows_make_way_in_a_full_spool_and_are_counted)
{
	stop_agent();
	start_agent(1);
	world.judge = throttle_a;
	run_windows(10, 2);
	assert_kept(1, 10, B, 1);
	assert_int_equal(world.sender.spool.results[WINDOW_SPOOL_FULL], 9);
	assert_int_equal(world.sender.spool.deferred, 1);
	assert_int_equal(spooled_count(), 1);
}

TEST(windows_wait_in_memory_while_the_spool_has_no_folder)
{
	assert_int_equal(rmdir("spool"), 0);
	put_text("spool", "in the way");
	world.judge = fail_half;
	run_windows(100, 1);
	assert_int_equal(world.sender.spool.write_failures, 100);
	assert_all_arrive_once(A);
}

TEST(rest_of_a_window_waits_in_memory_if_its_file_cannot_be_replaced)
{
	world.judge = throttle_a;
	run_windows(1, 2);
	add_window(2);
	assert_int_equal(mkdir("spool/.sonde-window.tmp", 0700), 0);
	run_for(INTERVAL_NS);
	assert_int_equal(world.sender.spool.in_memory, 1);
	world.judge = accept_all;
	assert_all_arrive_once(A);
	assert_kept(1, 2, B, 1);
}

TEST(spool_that_is_moved_away_and_back_is_sent_whole)
{
	world.judge = throttle_a;
	run_windows(3, 1);
	assert_int_equal(rename("spool", "old"), 0);
	world.judge = accept_all;
	run_windows(60, 1);
	assert_kept(0, 3, A, 0);
	assert_int_equal(count_files("old"), 3);
	assert_int_equal(rename("old", "spool"), 0);
	assert_all_arrive_once(A);
}

TEST(oldest_windows_are_dropped_when_memory_is_full_too)
{
	assert_int_equal(rmdir("spool"), 0);
	put_text("spool", "in the way");
	world.sender.spool.max_memory_bytes = 1;
	for (int i = 0; i < 3; i++)
		add_window(1);
	assert_int_equal(world.sender.spool.results[WINDOW_NO_ROOM], 2);
	run_for(INTERVAL_NS);
	assert_kept(0, 2, A, 0);
	assert_kept(2, 3, A, 1);
}

TEST(pprof_of_the_first_release_is_sent_and_only_its_unsent_series_stay)
{
	AUTO_DESTROY(profile) struct profile *window = next_window(2);
	AUTO_BUFFER struct buffer bytes = { 0 };

	world.judge = throttle_a;
	run_windows(1, 2);
	assert_int_equal(pprof_write(window, &bytes, NULL), 0);
	spool_bytes(window, &bytes);
	run_for(INTERVAL_NS);
	assert_kept(0, 1, B, 1);
	stop_agent();
	start_agent(256 * MIB);
	world.judge = accept_all;
	assert_all_arrive_once(A);
	assert_kept(0, 1, B, 1);
}

TEST(window_with_any_byte_changed_or_missing_is_dropped_as_damaged)
{
	AUTO_DESTROY(profile) struct profile *window = next_window(2);
	AUTO_BUFFER struct buffer bytes = { 0 };

	encode(window, &bytes);
	for (size_t i = 1; i < bytes.count; i++) {
		spool_bytes(window, &(struct buffer){ bytes.items, .count = i });
		bytes.items[i] ^= 1;
		spool_bytes(window, &bytes);
		bytes.items[i] ^= 1;
		run_for(1);
	}
	assert_int_equal(world.request_count, 0);
	assert_int_equal(world.sender.spool.results[WINDOW_DAMAGED], 2 * (bytes.count - 1));
}

TEST(rest_of_a_series_does_not_get_the_time_of_a_part_that_was_sent)
{
	AUTO_DESTROY(profile) struct profile *profile = cpu_profile();
	AUTO_DESTROY(profile) struct profile *rest = NULL;
	AUTO_VEC struct parts parts = { 0 };
	AUTO_BUFFER struct buffer window = { 0 };
	AUTO_BUFFER struct buffer unsent = { 0 };

	for (int i = 0; i < 16002; i++) {
		AUTO_FREE char *name = mem_printf("f%d", i);

		ADD_STACK(profile, "a", 1, name);
	}
	encode(profile, &window);
	assert_int_equal(parts_read(NULL, NULL, &window, &parts, NULL), 0);
	assert_int_equal(parts.count, 2);
	parts.items[0].is_done = true;
	parts_write_unsent(&parts, &unsent);
	parts.count = 0;
	assert_int_equal(parts_read(NULL, NULL, &unsent, &parts, NULL), 0);
	assert_int_equal(parts.count, 1);
	Pyroscope__PushRequest *request =
		pyroscope__push_request__unpack(NULL, parts.items->size, parts.items->bytes);
	const ProtobufCBinaryData *pprof = &request->series[0]->profiles[0]->pprof;

	assert_int_equal(pprof_read(pprof->data, pprof->len, &rest, NULL), 0);
	pyroscope__push_request__free_unpacked(request, NULL);
	assert_int_equal(profile_total(rest, 0), 8001);
	assert_int_equal(rest->time_ns, NS_PER_MS);
}

#define sender_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		sender_test(server_that_fails_half_of_all_requests_gets_every_window_once),
		sender_test(no_answer_of_a_proxy_costs_a_window),
		sender_test(window_that_the_server_fails_on_waits_and_holds_up_no_other),
		sender_test(invalid_window_is_dropped_and_its_valid_series_are_not_sent_again),
		sender_test(request_that_is_too_large_is_split),
		sender_test(single_profile_that_is_too_large_is_dropped),
		sender_test(throttled_series_waits_for_hours_and_holds_up_no_other),
		sender_test(restart_sends_only_the_series_that_were_throttled),
		sender_test(new_series_that_is_throttled_does_not_repeat_the_others),
		sender_test(throttled_windows_make_way_in_a_full_spool_and_are_counted),
		sender_test(windows_wait_in_memory_while_the_spool_has_no_folder),
		sender_test(rest_of_a_window_waits_in_memory_if_its_file_cannot_be_replaced),
		sender_test(spool_that_is_moved_away_and_back_is_sent_whole),
		sender_test(oldest_windows_are_dropped_when_memory_is_full_too),
		sender_test(pprof_of_the_first_release_is_sent_and_only_its_unsent_series_stay),
		sender_test(window_with_any_byte_changed_or_missing_is_dropped_as_damaged),
		sender_test(rest_of_a_series_does_not_get_the_time_of_a_part_that_was_sent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
