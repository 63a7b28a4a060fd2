#include "proc/mapping_probe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "base/scope.h"
#include "os/file_identity.h"
#include "os/perf_event.h"
#include "os/safe_open.h"
#include "os/timed_call.h"

struct probe {
	struct timed_call call;
	int fd;
	uint64_t timeout_ns;
	int result;
	struct recorded_inode found;
};

static int find_record(const struct perf_ring *ring, const void *start, struct recorded_inode *out)
{
	AUTO_BUFFER struct buffer copy = { 0 };
	struct cursor records = perf_ring_peek(ring, &copy);

	// The ring's own mapping may come first.
	for (struct perf_record record; perf_record_next(&records, &record);) {
		struct perf_mmap2 mapping = CURSOR_READ(&record.body, struct perf_mmap2);

		if (record.header.type == PERF_RECORD_MMAP2 && mapping.start == (uintptr_t)start) {
			out->device = makedev(mapping.device_major, mapping.device_minor);
			out->inode = mapping.inode;
			return 0;
		}
	}
	return -ENODATA;
}

// The mapping is not executable, so the capture's own rings get no record of it.
static int map_and_watch(int fd, struct recorded_inode *out)
{
	const struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.mmap_data = 1,
	};
	AUTO(perf_ring_close) struct perf_ring ring = { 0 };

	ring.fd = perf_event_open_software(attr, PERF_THIS_THREAD);
	// Two pages, since a path can fill one.
	int ret = ring.fd < 0 ? ring.fd : perf_ring_map(&ring, 2 * (size_t)getpagesize());

	if (ret)
		return ret;
	void *start = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);

	if (start == MAP_FAILED)
		return -errno;
	munmap(start, 1);
	return find_record(&ring, start, out);
}

static void probe_run(struct timed_call *call)
{
	struct probe *probe = (struct probe *)call;
	AUTO_CLOSE int opened = safe_open_elf(probe->fd, probe->timeout_ns);

	probe->result = opened < 0 ? opened : map_and_watch(opened, &probe->found);
}

static void probe_discard(struct timed_call *call)
{
	close(((struct probe *)call)->fd);
	free(call);
}

static struct stall probe_blame(const struct timed_call *call)
{
	struct file_status status = { 0 };

	file_status_read(((const struct probe *)call)->fd, &status);
	return (struct stall){ status.identity.device, status.identity.device };
}

int mapping_probe(int fd, uint64_t timeout_ns, struct recorded_inode *out)
{
	static const struct timed_call_kind kind = { probe_run, probe_discard, probe_blame,
						     .max_stuck = 1 };
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return -errno;
	struct probe *probe = NEW(struct probe);

	*probe = (struct probe){ .call.kind = &kind, .fd = own_fd, .timeout_ns = timeout_ns };
	int ret = timed_call_run(&probe->call, timeout_ns);

	if (ret)
		return ret;
	ret = probe->result;
	*out = probe->found;
	probe_discard(&probe->call);
	return ret;
}
