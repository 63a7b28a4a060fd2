// The worker is this program again. It dies on a binary whose path says so.
#include "unwind/rule_store.h"

#include <poll.h>

#include "base/backoff.h"
#include "tests/unit/check.h"
#include "worker/serve.h"

#define MODULE 5
#define PAGE frame_page(file_frame(MODULE, 0))

static int serve(void *context, struct served_request *request, struct buffer *reply,
		 struct error *err)
{
	struct page_writer writer = { 0 };

	(void)context;
	(void)err;
	if (!strcmp(request->binary_path, "deadly"))
		_exit(1);
	page_writer_finish(&writer, reply);
	return 0;
}

static struct rule_store *store;
static bool is_known = true;
static int retries;

static bool is_intact(void *context)
{
	return context != NULL;
}

static void arrived(void *has_arrived, __u64 page)
{
	*(bool *)has_arrived = page == PAGE;
}

static enum rule_kind fetch(const char *path)
{
	bool has_arrived = false;

	rule_store_request(
		store, &(struct page_request){
			       PAGE, { MODULE, 0, -1, path }, is_intact, arrived, &has_arrived });
	while (!has_arrived) {
		poll(&(struct pollfd){ .fd = rule_store_fd(store), .events = POLLIN }, 1, -1);
		rule_store_collect(store);
	}
	return rule_page_find(rule_store_find(store, PAGE), 0)->kind;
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

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(file_that_killed_workers_is_tried_again_ever_less_often),
	};

	if (argc > 1)
		worker_serve(argc, argv, serve, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
