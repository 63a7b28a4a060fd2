// A line from /proc or /sys, given to the parser of each kind of line.
#include "base/numbers.h"
#include "container/mounts.h"
#include "os/cpu_set.h"
#include "proc/memory_map.h"
#include "proc/procfs.h"
#include "sampler/usercopy_bug.h"
#include "tests/fuzz/fuzz.h"

static void parse_status(char *line)
{
	struct process_status status;

	procfs_parse_status(line, &status);
}

static void parse_region(char *line)
{
	struct code_region region;

	if (!memory_map_parse_line(line, &region))
		return;
	REQUIRE(region.start < region.end);
	touch_text(region.path);
}

static void parse_cgroup(char *line)
{
	char *controllers;
	char *path;
	uint32_t id;

	if (hierarchy_parse_line(line, &id, &controllers, &path))
		REQUIRE(path[0] == '/' && !strchr(controllers, ':'));
}

// No mount can show more than these have already, so nothing is opened.
static void parse_mount(char *line)
{
	struct hierarchy known[] = { { .id = 0, .controllers = "", .mount_root = "" },
				     { .id = 1, .controllers = "cpu,cpuacct", .mount_root = "" } };

	mounts_take_line(&(struct hierarchies){ known, 2, 2, 0 }, line);
}

static void parse_cpus(char *line)
{
	struct cpu_set set = { 0 };

	if (!cpu_set_parse(&set, line, NULL))
		REQUIRE(cpu_set_count(&set) <= MAX_CPUS);
}

static void parse_release(char *line)
{
	usercopy_can_deadlock(&(struct kernel_identity){ line, line, line });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const parsers[])(char *) = { parse_status, parse_region, parse_cgroup,
						   parse_mount,	 parse_cpus,   parse_release };

	for (size_t i = 0; i < ARRAY_LEN(parsers); i++) {
		AUTO_FREE char *line = input_text(data, size);

		parsers[i](line);
	}
	return 0;
}
