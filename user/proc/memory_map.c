#include "proc/memory_map.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/timed_call.h"

#define TIMEOUT_NS (200 * NS_PER_MS)

struct look {
	struct timed_call call;
	uint32_t tid;
	char entry[64]; // to locate, or "" to list the regions
	int fd;
	struct region_list list;
};

static void look_run(struct timed_call *call)
{
	struct look *look = (struct look *)call;

	if (*look->entry)
		look->fd = procfs_locate(look->tid, look->entry);
	else
		procfs_read_regions(look->tid, &look->list);
}

static void look_destroy(struct timed_call *call)
{
	struct look *look = (struct look *)call;

	close_fd(&look->fd);
	region_list_free(&look->list);
	free(look);
}

static bool are_of_one_process(const struct timed_call *a, const struct timed_call *b)
{
	uint32_t pid = procfs_process_of(((const struct look *)a)->tid);

	return pid && pid == procfs_process_of(((const struct look *)b)->tid);
}

static struct look *look_create(uint32_t tid)
{
	static const struct timed_call_kind looks = { look_run, look_destroy, are_of_one_process,
						      1 };
	struct look *look = NEW(struct look);

	*look = (struct look){ .call.kind = &looks, .tid = tid, .fd = -1 };
	return look;
}

bool memory_map_list(uint32_t tid, struct region_list *list)
{
	struct look *look = look_create(tid);

	if (timed_call_run(&look->call, TIMEOUT_NS))
		return false;
	*list = look->list;
	free(look);
	return list->regions.count > 0;
}

int memory_map_locate(uint32_t tid, uint64_t start, uint64_t end)
{
	struct look *look = look_create(tid);

	snprintf(look->entry, sizeof(look->entry), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	int ret = timed_call_run(&look->call, TIMEOUT_NS);

	if (ret)
		return ret;
	ret = look->fd;
	free(look);
	return ret;
}
