// The worker is this program again.
#include "runtime/script/binaries.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/script/probe.h"
#include "tests/unit/check.h"

extern const struct script_kind python_kind;

static void count_probe(void *probes)
{
	++*(int *)probes;
}

static struct probed_binary *probe(struct script_binaries *binaries, struct mapped_file *file)
{
	struct probed_binary *probed = script_binaries_find(binaries, file);

	while (job_thread_pending(binaries->host->thread)) {
		poll(&(struct pollfd){ job_thread_fd(binaries->host->thread), POLLIN, 0 }, 1, -1);
		job_thread_collect(binaries->host->thread);
	}
	return probed;
}

TEST(a_probe_that_failed_is_tried_again_and_one_that_succeeded_is_not)
{
	struct mapped_file file = { .module_id = 1, .path = "/bin/python3", .users = 1 };
	int probes = 0;
	struct runtime_host host = { 0 };
	struct script_binaries binaries = { &host, &python_kind, .examined = count_probe,
					    .context = &probes };
	struct rlimit usual;

	file.fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	assert_int_equal(job_thread_create(&host.thread, NULL), 0);
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)file.fd, usual.rlim_max });
	struct probed_binary *probed = probe(&binaries, &file);

	setrlimit(RLIMIT_NOFILE, &usual);
	assert_false(probed->binary.is_examined);
	assert_in_range(probed->retry_ns, 1, monotonic_ns() + NS_PER_SEC);
	probed->retry_ns = 0;
	assert_true(probe(&binaries, &file)->binary.is_examined);
	probe(&binaries, &file);
	assert_int_equal(probes, 2);

	job_thread_destroy(host.thread);
	script_binaries_free(&binaries);
	pool_free(&host.warnings);
	close(file.fd);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_that_failed_is_tried_again_and_one_that_succeeded_is_not),
	};

	if (argc > 1)
		script_worker_main(&python_kind, argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
