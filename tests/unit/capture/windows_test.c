// The frames are in a copy of this program, and the names worker is this program again.
#include "capture/windows.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "profile/labels.h"
#include "tests/unit/check.h"

static struct event_list events;
static struct runtimes runtimes;
static struct windows windows;
static struct dictionary_parts *const parts = &windows.options.dictionary;
static struct mapped_file *file;
static int copy_fd;

static void open_copy(void)
{
	AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY);
	AUTO_FREE char *folder = getcwd(NULL, 0);
	AUTO_FREE char *path = mem_printf("%s/copy", folder);
	struct root *root = root_open(files_roots(parts->files), (uint32_t)getpid());
	struct stat status;

	unlink(path);
	copy_fd = open(path, O_RDWR | O_CREAT, 0644);
	assert_true(sendfile(copy_fd, program, NULL, GIB) > 0);
	fstat(copy_fd, &status);
	uintptr_t start = (uintptr_t)mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, copy_fd, 0);
	const struct code_region region = { start,	   start + status.st_size, 0,
					    status.st_dev, status.st_ino,	   .path = path };

	file = files_open(parts->files, &(struct file_search){ .region = &region,
							       .mapped_ns = monotonic_ns(),
							       .root = root });
	assert_int_equal(file->error, 0);
	root_release(root);
}

static int set_up(__attribute__((unused)) void **state)
{
	assert_int_equal(event_list_add(&events, "cpu", NULL)
				 ?: event_list_add(&events, "syscalls", NULL),
			 0);
	runtimes = (struct runtimes){ 0 };
	windows = (struct windows){ .options = { { files_create(MAX_MODULE_ID), NULL, &runtimes,
						   cgroups_create(NULL), false },
						 &events,
						 1000,
						 4,
						 SIZE_MAX,
						 DEFAULT_MAX_SPANS,
						 SIZE_MAX,
						 SIZE_MAX } };
	const struct namer_options naming = { .symbolizer.files_only = true,
					      .files = parts->files };
	int ret = runtimes_start(&runtimes, NULL) ?: namer_create(&naming, &parts->namer, NULL);

	open_copy();
	windows_open(&windows, monotonic_ns());
	return ret;
}

static int tear_down(__attribute__((unused)) void **state)
{
	windows_free(&windows);
	namer_destroy(parts->namer);
	runtimes_free(&runtimes);
	mapped_file_release(file);
	files_destroy(parts->files);
	cgroups_destroy(parts->cgroups);
	return close(copy_fd);
}

// The program's headers are just after the start of its file, and its code follows at its offset.
static __u64 frame_of(int (*function)(void **))
{
	return file_frame(file->module_id, (uintptr_t)function - (getauxval(AT_PHDR) & ~4095UL));
}

static void add(uint32_t source, __u64 leaf, __u64 root)
{
	windows_add(&windows, &(struct sample){ .source = source,
						.count = 2,
						.weight = 20,
						.user = { (__u64[]){ leaf, root }, 2 } });
}

static void cut(void)
{
	windows_close(&windows, monotonic_ns(), 0, false);
}

static void await_names(void)
{
	while (namer_pending(parts->namer)) {
		poll(&(struct pollfd){ namer_fd(parts->namer), POLLIN, 0 }, 1, -1);
		namer_collect(parts->namer);
	}
}

static struct capture_result *await_result(void)
{
	await_names();
	return windows_take_result(&windows);
}

static const char *name_in(const struct capture_result *result, uint32_t sample, size_t depth)
{
	const struct profile *profile = result->profile;
	size_t count;
	AUTO_FREE uint32_t *stack =
		profile_stack(profile, profile_sample(profile, sample)->stack, &count);

	assert_true(depth < count);
	const struct profile_line *lines = profile_lines(profile, stack[depth], &count);

	return profile_string(profile, profile_function(profile, lines[count - 1].function)->name);
}

TEST(a_later_window_needs_no_naming_and_has_only_its_own_frames)
{
	add(0, frame_of(set_up), frame_of(tear_down));
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *first = await_result();

	add(0, frame_of(tear_down), frame_of(tear_down));
	cut();
	assert_int_equal(namer_pending(parts->namer), 0);
	AUTO_DESTROY(capture_result) struct capture_result *second = windows_take_result(&windows);

	assert_string_equal(name_in(first, 0, 0), "set_up");
	assert_string_equal(name_in(second, 0, 0), "tear_down");
	assert_int_equal(second->profile->locations.count, 1);
	assert_int_equal(second->frames_named, 4);
	assert_int_equal(second->modules.items[0].samples, 2);
}

TEST(a_file_that_is_overwritten_loses_the_names_that_it_gave_before)
{
	add(0, frame_of(set_up), frame_of(tear_down));
	cut();
	capture_result_destroy(await_result());
	assert_int_equal(write(copy_fd, "more", 4), 4);
	add(0, frame_of(set_up), frame_of(tear_down));
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *result = await_result();

	assert_contains(name_in(result, 0, 0), "copy+0x");
	assert_contains(profile_string(result->profile, result->modules.items[0].origin),
			"overwritten");
}

TEST(frames_that_a_window_has_named_keep_their_names_when_the_file_changes)
{
	add(0, frame_of(set_up), frame_of(set_up));
	locations_name_all(windows.open->dictionary->locations);
	await_names();
	assert_int_equal(write(copy_fd, "more", 4), 4);
	add(0, frame_of(tear_down), frame_of(tear_down));
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *result = await_result();

	assert_string_equal(name_in(result, 0, 0), "set_up");
	assert_contains(name_in(result, 1, 0), "copy+0x");
}

TEST(names_that_no_window_waited_for_are_asked_for_again)
{
	add(0, frame_of(set_up), frame_of(tear_down));
	cut();
	windows.closed.items[0]->stops_waiting = true;
	AUTO_DESTROY(capture_result) struct capture_result *first = windows_take_result(&windows);

	await_names();
	add(0, frame_of(set_up), frame_of(tear_down));
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *second = await_result();

	assert_contains(name_in(first, 0, 0), "copy+0x");
	assert_string_equal(name_in(second, 0, 0), "set_up");
}

TEST(names_that_one_window_did_not_wait_for_reach_the_next)
{
	windows.options.backlog_bytes = 0;
	for (int i = 0; i < 2; i++) {
		add(0, frame_of(set_up), frame_of(tear_down));
		cut();
	}
	AUTO_DESTROY(capture_result) struct capture_result *first = windows_take_result(&windows);
	AUTO_DESTROY(capture_result) struct capture_result *second = await_result();

	assert_true(first->names_shed && !second->names_shed);
	assert_contains(name_in(first, 0, 0), "copy+0x");
	assert_string_equal(name_in(second, 0, 0), "set_up");
}

TEST(a_dictionary_that_is_too_large_or_too_old_is_not_handed_on)
{
	const struct dictionary *first = windows.open->dictionary;

	cut();
	assert_ptr_equal(windows.open->dictionary, first);
	windows_close(&windows, monotonic_ns() + 3600 * NS_PER_SEC, 0, false);
	const struct dictionary *second = windows.open->dictionary;

	assert_ptr_not_equal(second, first);
	windows.options.dictionary_bytes = 1;
	cut();
	assert_ptr_not_equal(windows.open->dictionary, second);
}

TEST(past_its_budget_a_window_cuts_and_then_loses_samples_and_its_total_stays_true)
{
	windows.options.window_bytes = 64 * KIB;
	for (__u64 leaf = 1; leaf <= 1000; leaf++)
		add(0, leaf, 1);
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *result = await_result();
	const struct sample_totals *totals = &result->totals;

	assert_true(totals->ends[END_COMPLETE] && totals->ends[END_MEMORY_BUDGET] &&
		    totals->lost[LOST_MEMORY_BUDGET]);
	assert_int_equal(totals->ends[END_COMPLETE] + totals->ends[END_MEMORY_BUDGET] +
				 totals_lost(totals),
			 2000);
	assert_int_equal(profile_total(result->profile, 1), 20000);
}

TEST(each_source_has_its_own_columns_and_label)
{
	static const struct sample_label label = { "disk", "slow" };

	add(0, 1, 2);
	windows_add(&windows, &(struct sample){ .source = 1,
						.count = 3,
						.weight = 4096,
						.labels = &label,
						.label_count = 1,
						.end = END_MOVED_ON });
	cut();
	AUTO_DESTROY(capture_result) struct capture_result *result = await_result();
	const struct profile *profile = result->profile;

	assert_memory_equal(profile->values.items, ((int64_t[]){ 2, 20, 0, 0, 0, 0, 3, 4096 }),
			    8 * sizeof(int64_t));
	assert_string_equal(profile_string(profile, profile->sample_types.items[3].type),
			    "syscall");
	assert_string_equal(label_text(profile, profile_sample(profile, 1)->labels, "disk"),
			    "slow");
	assert_int_equal(result->totals.ends[END_MOVED_ON], 3);
}

#define WITH_WINDOWS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		WITH_WINDOWS(a_later_window_needs_no_naming_and_has_only_its_own_frames),
		WITH_WINDOWS(a_file_that_is_overwritten_loses_the_names_that_it_gave_before),
		WITH_WINDOWS(frames_that_a_window_has_named_keep_their_names_when_the_file_changes),
		WITH_WINDOWS(names_that_no_window_waited_for_are_asked_for_again),
		WITH_WINDOWS(names_that_one_window_did_not_wait_for_reach_the_next),
		WITH_WINDOWS(a_dictionary_that_is_too_large_or_too_old_is_not_handed_on),
		WITH_WINDOWS(
			past_its_budget_a_window_cuts_and_then_loses_samples_and_its_total_stays_true),
		WITH_WINDOWS(each_source_has_its_own_columns_and_label),
	};

	if (argc > 1)
		symbolizer_worker_main(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
