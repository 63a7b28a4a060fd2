// No command runs two sources at once, so this drives a capture itself. It needs root. The workers
// are this program again.
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "symbolize/symbolizer.h"
#include "tests/unit/check.h"
#include "unwind/rule_worker.h"

#define TURNS 20
#define TURN_NS (20 * NS_PER_MS)

static __attribute__((noinline)) void spin(void)
{
	for (uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TURN_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		continue;
}

static __attribute__((noinline)) void doze(void)
{
	assert_int_equal(usleep(TURN_NS / 1000), 0);
}

static int64_t total_under(const struct profile *profile, const char *name, size_t column)
{
	int64_t total = 0;

	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		size_t depth;
		size_t count;

		for (const uint32_t *stack =
			     profile_stack(profile, profile_sample(profile, i)->stack, &depth);
		     depth--; stack++) {
			const struct profile_line *lines = profile_lines(profile, *stack, &count);

			if (!strcmp(profile_string(
					    profile,
					    profile_function(profile, lines[count - 1].function)
						    ->name),
				    name))
				total += profile_values(profile, i)[column];
		}
	}
	return total;
}

static void serve(struct capture *capture)
{
	poll(&(struct pollfd){ capture_fd(capture), POLLIN, 0 }, 1, 10);
	assert_int_equal(capture_service(capture, NULL), 0);
}

static void check_sources(const char *first, const char *second)
{
	uint32_t pid = (uint32_t)fork();

	for (int turn = 0; !pid && turn <= TURNS; turn++) {
		if (turn % TURNS == 0)
			raise(turn ? SIGKILL : SIGSTOP);
		spin();
		doze();
	}
	const struct capture_options options = { .sampler.frequency_hz = 999,
						 .sources = { source_find(first),
							      source_find(second) },
						 .targets = { &pid, .pid_count = 1 } };
	AUTO_DESTROY(capture) struct capture *capture = NULL;
	AUTO_DESTROY(capture_result) struct capture_result *result = NULL;
	size_t cpu_column = options.sources[0]->samples_cpu_time ? 1 : 3;
	struct error err = { 0 };

	waitpid((pid_t)pid, NULL, WUNTRACED);
	int ret = capture_start(&options, &capture, &err);

	kill((pid_t)pid, ret ? SIGKILL : SIGCONT);
	assert_string_equal(err.message, "");
	while (!waitpid((pid_t)pid, NULL, WNOHANG))
		serve(capture);
	assert_int_equal(capture_stop(capture, NULL), 0);
	while (!(result = capture_take_result(capture)))
		serve(capture);
	// The 400 samples of the spinning have a standard error of 5%. No sleep is cut short.
	assert_in_range(total_under(result->profile, "spin", cpu_column), TURNS * TURN_NS * 3 / 4,
			INT64_MAX);
	assert_in_range(total_under(result->profile, "doze", cpu_column), 0, TURNS * TURN_NS / 4);
	assert_in_range(total_under(result->profile, "doze", 4 - cpu_column),
			TURNS * TURN_NS * 9 / 10, INT64_MAX);
}

TEST(two_sources_share_one_capture_in_either_order)
{
	check_sources("cpu", "off-cpu");
	check_sources("off-cpu", "cpu");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_sources_share_one_capture_in_either_order),
	};

	if (argc > 2 && !strcmp(argv[2], SYMBOLIZER_ROLE))
		symbolizer_worker_main(argc, argv);
	if (argc > 2)
		rule_worker_main(argc, argv, NULL, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
