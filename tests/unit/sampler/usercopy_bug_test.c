#include "sampler/usercopy_bug.h"

#include "base/numbers.h"
#include "tests/unit/check.h"

TEST(only_the_affected_releases_are_avoided)
{
	static const struct {
		struct kernel_identity kernel;
		bool can_deadlock;
	} cases[] = {
		{ { "5.18.19", "#1 SMP", "" }, false },
		{ { "5.19.0", "#1 SMP", "" }, true },
		{ { "6.0.19", "#1 SMP", "" }, true },
		{ { "6.1.35", "#1 SMP", "" }, true },
		{ { "6.1.36", "#1 SMP", "" }, false },
		{ { "6.2.16-300.fc38.x86_64", "#1 SMP", "" }, true },
		{ { "6.3.9-arch1-1", "#1 SMP", "" }, true },
		{ { "6.3.10", "#1 SMP", "" }, false },
		{ { "6.4.0", "#1 SMP", "" }, false },
		{ { "6.10.3", "#1 SMP", "" }, false },
		{ { "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "" },
		  true },
		{ { "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", "" },
		  false },
		{ { "6.1.0-1013-oem", "#13-Ubuntu SMP", "Ubuntu 6.1.0-1013.13-oem 6.1.25" }, true },
		{ { "6.1.0-1026-oem", "#26-Ubuntu SMP", "Ubuntu 6.1.0-1026.26-oem 6.1.57" },
		  false },
		{ { "6.1.0-custom", "#1 SMP", "" }, true },
		{ { "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)", "" },
		  false },
		{ { "6.1.0-rpi1-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.21-1+rpt1 (2023-04-03)", "" },
		  true },
		{ { "5.14.0-70.13.1.el9_0.x86_64", "#1 SMP", "" }, false },
		{ { "5.14.0-284.30.1.el9_2.x86_64", "#1 SMP", "" }, false },
		{ { "5.14.0-325.el9.x86_64", "#1 SMP", "" }, true },
		{ { "5.14.0-362.el9.x86_64", "#1 SMP", "" }, true },
		{ { "5.14.0-362.8.1.el9_3.aarch64+64k", "#1 SMP", "" }, true },
		{ { "5.14.0-362.18.1.el9_3.x86_64", "#1 SMP", "" }, true },
		{ { "5.14.0-362.24.1.el9_3.x86_64", "#1 SMP", "" }, false },
		{ { "5.14.0-383.el9.x86_64", "#1 SMP", "" }, true },
		{ { "5.14.0-427.13.1.el9_4.x86_64", "#1 SMP", "" }, false },
		{ { "5.14.0-362-generic", "#1 SMP", "" }, false },
		{ { "5.15.0-300.163.18.el9uek.x86_64", "#1 SMP", "" }, false },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		if (usercopy_can_deadlock(&cases[i].kernel) != cases[i].can_deadlock)
			fail_msg("wrong for %s", cases[i].kernel.release);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_affected_releases_are_avoided),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
