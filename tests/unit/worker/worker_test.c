// The worker is this program again. It does what each request's text says.
#include "worker/worker.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "tests/unit/files.h"
#include "worker/channel.h"
#include "worker/sandbox.h"
#include "worker/serve.h"

#define MEMORY_LIMIT (64 * MIB)
#define LIFETIME_CPU_NS (20 * NS_PER_MS)
#define ELF_TEXT "\177ELF and more"

static int errno_of(long result)
{
	return result < 0 ? -errno : 0;
}

static int read_brokered(uint32_t folder, const char *path, struct buffer *reply)
{
	AUTO_CLOSE int fd = worker_open(folder, path);

	if (fd < 0)
		return fd;
	AUTO_FREE char *text = drain(fd);

	buffer_put_string(reply, text);
	return 0;
}

static int act(const char *action, const char *path, struct buffer *reply)
{
	void *volatile taken;

	if (!strcmp(action, "open"))
		return errno_of(open(path, O_RDONLY));
	if (!strcmp(action, "socket"))
		return errno_of(socket(AF_UNIX, SOCK_STREAM, 0));
	if (!strcmp(action, "signal"))
		return errno_of(kill(getpid(), 0));
	if (!strcmp(action, "allocate"))
		return (taken = malloc(2 * MEMORY_LIMIT)) ? 0 : -ENOMEM;
	while (!strcmp(action, "exit") && clock_ns(CLOCK_PROCESS_CPUTIME_ID) < LIFETIME_CPU_NS)
		continue;
	if (!strcmp(action, "exit"))
		_exit(1);
	if (!strcmp(action, "hang"))
		poll(NULL, 0, -1);
	if (!strcmp(action, "flood"))
		memset(VEC_GROW(reply, MIB), 0, MIB);
	if (!strcmp(action, "root"))
		return read_brokered(FOLDER_TARGET_ROOT, path, reply);
	if (!strcmp(action, "debug"))
		return read_brokered(FOLDER_HOST_DEBUG, path, reply);
	if (!strcmp(action, "unknown folder"))
		return read_brokered(FOLDER_HOST_DEBUG + 2, path, reply);
	return 0;
}

static int serve(void *context, struct served_request *request, struct buffer *reply,
		 struct error *err)
{
	int ret = act(cursor_string(&request->body), request->binary_path, reply);

	(void)context;
	error_say(err, ret, "it failed");
	return error_remedy(err, ret, "Try again.");
}

static struct worker *worker;
static struct buffer reply;
static struct error failure;

static int call_within(const char *action, const char *path, uint64_t timeout_ns)
{
	AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);
	struct binary binary = { 1, -1, root, path };
	struct worker_request request = { &binary, action, strlen(action) + 1, timeout_ns,
					  .max_reply_size = KIB };

	return worker_call(worker, &request, &reply, &failure);
}

static int call(const char *action, const char *path)
{
	return call_within(action, path, 100 * NS_PER_SEC);
}

static int set_up(void **state)
{
	static const char *const debug_dirs[] = { "debug" };

	if (enter_new_folder(state))
		return -1;
	worker = worker_create(&(struct worker_options){ "test", MEMORY_LIMIT, debug_dirs, 1 });
	return mkdir("root", 0777) || mkdir("debug", 0777);
}

static int tear_down(void **state)
{
	worker_destroy(worker);
	VEC_FREE(&reply);
	return leave_folder(state);
}

TEST(worker_can_reach_nothing_by_itself)
{
	assert_int_equal(call("open", "/dev/null"), -EPERM);
	assert_int_equal(call("socket", ""), -EPERM);
	assert_int_equal(call("signal", ""), -EPERM);
	assert_string_equal(failure.message, "it failed");
	assert_string_equal(failure.remedy, "Try again.");
	if (CAN_CAP_HEAP)
		assert_int_equal(call("allocate", ""), -ENOMEM);
}

TEST(it_is_given_only_elf_files_inside_the_root_or_a_debug_folder)
{
	AUTO_FREE char *outside = mem_printf("%s/outside", (char *)*state);

	put_text("root/library", ELF_TEXT);
	put_text("root/text", "words");
	put_text("debug/symbols", ELF_TEXT " for debugging");
	put_text("outside", ELF_TEXT);
	assert_int_equal(symlink(outside, "root/link"), 0);

	assert_int_equal(call("root", "/library"), 0);
	assert_string_equal((char *)reply.items, ELF_TEXT);
	assert_int_equal(call("debug", "/symbols"), 0);
	assert_string_equal((char *)reply.items, ELF_TEXT " for debugging");
	assert_int_equal(call("root", "/text"), -ENOEXEC);
	assert_int_equal(call("root", "/link"), -ENOENT);
	assert_int_equal(call("root", "/../outside"), -ENOENT);
	assert_int_equal(call("debug", "../outside"), -ENOENT);
	assert_int_equal(call("unknown folder", "/symbols"), -EINVAL);
}

TEST(worker_that_misbehaves_is_replaced)
{
	assert_int_equal(call("exit", ""), -EPIPE);
	assert_int_equal(call("nothing", ""), 0);
	assert_int_equal(call("flood", ""), -EMSGSIZE);
	assert_int_equal(call("nothing", ""), 0);
	assert_int_equal(call_within("hang", "", 50 * NS_PER_MS), -ETIMEDOUT);
	assert_contains(failure.message, "took too long");
	assert_int_equal(call("nothing", ""), 0);
}

TEST(time_of_dead_workers_still_counts)
{
	assert_int_equal(call("exit", ""), -EPIPE);
	assert_int_equal(call("exit", ""), -EPIPE);
	assert_true(worker_usage(worker).cpu_ns >= 2 * LIFETIME_CPU_NS);
	assert_int_equal(worker_usage(worker).rss_bytes, 0);
}

TEST(worker_that_does_nothing_is_not_given_its_whole_time)
{
	assert_int_equal(call("hang", ""), -ETIMEDOUT);
	assert_contains(failure.message, "stalled");
}

#define worker_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		worker_test(worker_can_reach_nothing_by_itself),
		worker_test(it_is_given_only_elf_files_inside_the_root_or_a_debug_folder),
		worker_test(worker_that_misbehaves_is_replaced),
		worker_test(time_of_dead_workers_still_counts),
		worker_test(worker_that_does_nothing_is_not_given_its_whole_time),
	};

	if (argc > 1)
		worker_serve(argc, argv, serve, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
