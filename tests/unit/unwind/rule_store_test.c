// The worker is this program again. It dies or stalls on a binary whose path says so.
#include "unwind/rule_store.h"

#include <fcntl.h>
#include <poll.h>

#include "base/backoff.h"
#include "tests/unit/check.h"
#include "worker/serve.h"

#define MODULE 5
#define STALL_MS 1500
#define PAGE frame_page(file_frame(MODULE, 0))

static int serve(void *context, struct served_request *request, struct buffer *reply,
		 struct error *err)
{
	struct page_writer writer = { 0 };

	(void)context;
	(void)err;
	if (!strcmp(request->binary_path, "deadly"))
		_exit(1);
	if (!strcmp(request->binary_path, "stalled"))
		poll(NULL, 0, STALL_MS);
	page_writer_finish(&writer, reply);
	return 0;
}

static struct rule_store *store;
static bool is_known = true;
static int retries;

struct wish {
	uint32_t module_id;
	uint64_t device;
	const char *path;
	bool has_arrived;
};

static struct binary open_file(void *context)
{
	const struct wish *wish = context;

	return (struct binary){ wish->module_id, open("/", O_PATH), -1, wish->path };
}

static bool is_intact(void *context, int fd)
{
	return context && fd >= 0;
}

static void arrived(void *context, __u64 page)
{
	struct wish *wish = context;

	wish->has_arrived = page == frame_page(file_frame(wish->module_id, 0));
}

static void request(struct wish *wish)
{
	rule_store_request(
		store, &(struct page_request){ frame_page(file_frame(wish->module_id, 0)),
					       wish->device, open_file, is_intact, arrived, wish });
}

static enum rule_kind await(const struct wish *wish)
{
	while (!wish->has_arrived) {
		poll(&(struct pollfd){ .fd = rule_store_fd(store), .events = POLLIN }, 1, -1);
		rule_store_collect(store);
	}
	return rule_page_find(rule_store_find(store, frame_page(file_frame(wish->module_id, 0))), 0)
		->kind;
}

static enum rule_kind fetch(const char *path)
{
	struct wish wish = { MODULE, 1, path, false };

	request(&wish);
	return await(&wish);
}

static bool knows(void *context, uint32_t module_id)
{
	(void)context;
	return is_known && module_id == MODULE;
}

static void count_retry(void *context, uint32_t module_id)
{
	(void)context;
	retries += module_id == MODULE;
}

static bool is_cached_after(uint64_t wait_ns)
{
	rule_store_renew(store, &(struct page_renewal){ monotonic_ns() + wait_ns, knows,
							count_retry, NULL });
	return rule_store_find(store, PAGE) != NULL;
}

TEST(file_that_killed_workers_is_tried_again_ever_less_often)
{
	assert_int_equal(
		rule_store_create(&(struct rule_store_options){ .cache_bytes = MIB }, &store, NULL),
		0);
	assert_int_equal(fetch("deadly"), RULE_STOP);
	assert_int_equal(fetch("mended"), RULE_STOP);
	assert_true(is_cached_after(0));
	assert_false(is_cached_after(FIRST_PAUSE_NS));
	assert_int_equal(fetch("deadly"), RULE_STOP);
	assert_true(is_cached_after(FIRST_PAUSE_NS));
	assert_false(is_cached_after(LONGEST_PAUSE_NS));
	assert_int_equal(fetch("mended"), RULE_FRAME_POINTER);
	assert_true(is_cached_after(LONGEST_PAUSE_NS));
	assert_int_equal(retries, 2);

	is_known = false;
	assert_false(is_cached_after(0));
	rule_store_destroy(store);
}

TEST(dead_filesystem_holds_up_no_other_file)
{
	struct wish stalled[6];

	assert_int_equal(
		rule_store_create(&(struct rule_store_options){ .cache_bytes = MIB }, &store, NULL),
		0);
	for (uint32_t i = 0; i < ARRAY_LEN(stalled); i++) {
		stalled[i] = (struct wish){ 100 + i, 2, "stalled", false };
		request(&stalled[i]);
	}
	assert_int_equal(fetch("sound"), RULE_FRAME_POINTER);
	// In the order of their requests it would have been the last.
	assert_false(stalled[ARRAY_LEN(stalled) - 1].has_arrived);
	rule_store_destroy(store);
	for (uint32_t i = 0; i < ARRAY_LEN(stalled); i++)
		assert_true(stalled[i].has_arrived);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(file_that_killed_workers_is_tried_again_ever_less_often),
		cmocka_unit_test(dead_filesystem_holds_up_no_other_file),
	};

	if (argc > 1)
		worker_serve(argc, argv, serve, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
