#include "os/file_pages.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/small_file.h"
#include "tests/unit/check.h"

TEST(pages_past_the_limit_are_dropped_and_come_back)
{
	const size_t size = 16 * MIB;
	AUTO_CLOSE int fd = memfd_create("large", MFD_CLOEXEC);
	uint64_t deadline_ns = monotonic_ns() + 60 * NS_PER_SEC;
	size_t sum = 0;

	assert_int_equal(pwrite(fd, "\1", 1, (off_t)size - 1), 1);
	const volatile uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	uint64_t allowed = small_file_rss_bytes(getpid()) + size / 2;

	assert_int_equal(file_pages_limit(MIB), 0);
	file_pages_track((const void *)bytes, size);
	for (size_t i = 0; i < size; i += 4 * KIB)
		sum += bytes[i];
	while (small_file_rss_bytes(getpid()) > allowed) {
		assert_true(monotonic_ns() < deadline_ns);
		for (uint64_t until_ns = monotonic_ns() + NS_PER_MS; monotonic_ns() < until_ns;)
			continue;
	}
	assert_int_equal(sum + bytes[size - 1], 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pages_past_the_limit_are_dropped_and_come_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
