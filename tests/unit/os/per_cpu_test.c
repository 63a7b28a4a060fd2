#include "os/per_cpu.h"

#include "base/clock.h"
#include "tests/unit/check.h"
#include "tests/unit/fake_hotplug.h"

static struct cpu_set one_cpu;
static int opens, closes, open_result;

static int count_open(void *context, void *object, uint32_t cpu, struct error *err)
{
	(void)context, (void)object, (void)err;
	assert_true(cpu_set_has(&one_cpu, cpu));
	opens++;
	return open_result;
}

static void count_close(void *context, void *object)
{
	(void)context, (void)object;
	closes++;
}

static struct per_cpu follow_one_cpu(ino_t inode)
{
	static const struct per_cpu_ops ops = { 1, count_open, count_close };
	struct cpu_set online;

	assert_int_equal(cpu_set_read_online(&online, NULL), 0);
	uint32_t cpu = cpu_set_next(&online, 0);

	one_cpu.words[cpu / 64] = UINT64_C(1) << cpu % 64;
	opens = closes = open_result = 0;
	topology_inode = inode;
	return (struct per_cpu){ &ops, .wanted = &one_cpu };
}

#define assert_update(set, result, total_opens, total_closes)                                      \
	do {                                                                                       \
		assert_int_equal(per_cpu_update(set, NULL), result);                               \
		assert_int_equal(opens, total_opens);                                              \
		assert_int_equal(closes, total_closes);                                            \
	} while (0)

TEST(object_is_opened_anew_only_after_its_cpu_was_offline)
{
	struct per_cpu set = follow_one_cpu(100);

	assert_update(&set, 0, 1, 0);
	set.entries.items[0].opened_ns -= 3600 * NS_PER_SEC;
	assert_update(&set, 0, 1, 0);
	topology_inode++;
	assert_update(&set, 0, 2, 1);
	assert_update(&set, 0, 2, 1);
	per_cpu_close(&set);
	assert_int_equal(closes, 2);
}

TEST(object_is_renewed_each_minute_where_sysfs_hides_the_topology)
{
	struct per_cpu set = follow_one_cpu(0);

	assert_update(&set, 0, 1, 0);
	assert_update(&set, 0, 1, 0);
	set.entries.items[0].opened_ns -= 60 * NS_PER_SEC;
	assert_update(&set, 0, 2, 1);
	per_cpu_close(&set);
}

TEST(failed_open_is_tried_again_and_is_no_error_for_an_offline_cpu)
{
	struct per_cpu set = follow_one_cpu(100);

	open_result = -ENODEV;
	assert_update(&set, 0, 1, 1);
	open_result = -EMFILE;
	assert_update(&set, -EMFILE, 2, 2);
	open_result = 0;
	assert_update(&set, 0, 3, 2);
	per_cpu_close(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(object_is_opened_anew_only_after_its_cpu_was_offline),
		cmocka_unit_test(object_is_renewed_each_minute_where_sysfs_hides_the_topology),
		cmocka_unit_test(failed_open_is_tried_again_and_is_no_error_for_an_offline_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
